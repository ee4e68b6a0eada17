import type { CallToolResult } from "@modelcontextprotocol/server";
import { logServedCall } from "../calls/log.ts";
import { minedName, OWN_SERVER } from "../platform/caller.ts";
import { type Problem, parse, TOOL_ERROR_KEY } from "../platform/errors.ts";
import { maskInput, maskSecrets } from "../platform/secrets.ts";
import { logFault, toProblem } from "../platform/worker/faults.ts";
import type { ToolContext } from "../platform/worker/tool.ts";
import type { ToolCall } from "../policy/decide.ts";
import { type CallOutcome, enforcePolicy } from "../policy/enforce.ts";
import type { CallStatus } from "../protocol/calls/record.ts";
import type { CatalogEntry } from "./catalog.ts";
import { coerce } from "./coerce.ts";
import type { JsonSchema } from "./listing.ts";

export const toolError = (text: string): CallToolResult => ({ isError: true, content: [{ type: "text", text }] });

/** The error of one of our own tools, with its code for programs. */
const problemResult = ({ code, message, retryable }: Problem): CallToolResult => ({
  ...toolError(message),
  _meta: { [TOOL_ERROR_KEY]: { code, retryable } },
});

export const textOf = ({ content }: Partial<CallToolResult>) =>
  Array.isArray(content) ? content.flatMap((part) => (part?.type === "text" ? part.text : [])).join("\n") : "";

function* valuesIn(value: unknown): Iterable<string> {
  if (typeof value === "object" && value !== null) for (const child of Object.values(value)) yield* valuesIn(child);
  else if (typeof value === "string" || typeof value === "number") yield String(value);
}

/** Masks argument values in an error. Errors often quote them, whole or in part, and the log must not keep them. */
function withoutValues(error: string, args: unknown): string {
  let text = maskSecrets(error).slice(0, 2000);
  const values = [...valuesIn(args)]
    .slice(0, 200)
    .map((value) => maskSecrets(value))
    .filter(({ length }) => length >= 3);
  for (const value of values.sort((a, b) => b.length - a.length)) {
    text = text.replaceAll(value, "<value>");
    // A long value may be quoted in part, so the text ends where its start appears.
    const at = value.length > 60 ? text.indexOf(value.slice(0, 24)) : -1;
    if (at >= 0) text = `${text.slice(0, at)}<value>`;
  }
  return text;
}

/** A tool call that the policy has admitted. `finish` must be called once, and does not throw. */
export interface AdmittedCall {
  /** Whether the call used quota or an approval, which is given back if it never ran. */
  metered: boolean;
  finish(outcome: CallOutcome, status: CallStatus, error?: string): Promise<void>;
}

/**
 * Checks a tool call, ours or an upstream's, against the policy. Returns a refusal, or a handle that logs the call once
 * it has run.
 */
export async function admitCall(
  context: ToolContext,
  server: string,
  call: ToolCall,
  { unmined = false } = {},
): Promise<AdmittedCall | { refusal: Problem }> {
  const at = Date.now();
  const enforced = await enforcePolicy(context, server, call);
  const log = (status: CallStatus, error?: string) =>
    logServedCall(context, {
      ...enforced.logged,
      session: context.agentSession,
      grantId: context.caller.id,
      server,
      tool: minedName(server, call.tool),
      argumentNames: Object.keys(call.args ?? {}).join(", "),
      unmined: unmined || context.caller.kind !== "agent" ? 1 : null,
      at,
      durationMs: Date.now() - at,
      status,
      error: error && withoutValues(error, call.args),
    });
  if ("refusal" in enforced) {
    log("refused");
    return enforced;
  }
  return {
    metered: enforced.metered,
    async finish(outcome, status, error) {
      log(status, error);
      await enforced.settle(outcome).catch((cause) => logFault("a call's quota could not be settled", cause));
    },
  };
}

/** How long a call may go on after its client has gone before it is logged with no result. The platform allows 30 s. */
const AFTER_DISCONNECT_MS = 10_000;

/** Resolves with null some time after the client has gone, and otherwise never. */
const abandonment = ({ signal }: ToolContext) =>
  new Promise<null>((resolve) => {
    const wait = () => setTimeout(() => resolve(null), AFTER_DISCONNECT_MS);
    if (signal?.aborted) wait();
    else signal?.addEventListener("abort", wait);
  });

/** Calls one of our tools. The call is carried through to its log entry even if the client disconnects. */
export function callTool(entry: CatalogEntry, given: unknown, context: ToolContext): Promise<CallToolResult> {
  const calling = admitAndRun(entry, given, context);
  context.waitUntil(calling);
  return calling;
}

async function admitAndRun(
  { tool, listed }: CatalogEntry,
  given: unknown,
  context: ToolContext,
): Promise<CallToolResult> {
  // Coerce first, so that the policy checks the arguments as the tool will get them.
  const args = coerce(given ?? {}, listed.inputSchema as JsonSchema);
  const admitted = await admitCall(
    context,
    OWN_SERVER,
    { tool: tool.name, risk: tool.risk, args },
    { unmined: tool.unmined },
  );
  if ("refusal" in admitted) return problemResult(admitted.refusal);
  try {
    const input = parse(tool.input, args, "arguments");
    const handling = tool.handler(tool.risk === "Read" ? input : maskInput(input), context);
    const result = await Promise.race([handling, abandonment(context)]);
    if (!result) {
      await admitted.finish("unknown", "partial");
      return toolError("The client disconnected.");
    }
    await admitted.finish("succeeded", "success");
    // Clients show either the text or the structured content, so each holds the whole result.
    return { content: [{ type: "text", text: JSON.stringify(result) }], structuredContent: result };
  } catch (error) {
    const problem = toProblem(error);
    // A 4xx problem means that the call had no effect, since our tools refuse bad input before they do anything.
    await admitted.finish(problem.status < 500 ? "rejected" : "unknown", "error", problem.message);
    return problemResult(problem);
  }
}
