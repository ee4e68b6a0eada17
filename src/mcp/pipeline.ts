import type { CallToolResult } from "@modelcontextprotocol/server";
import { logServedCall, type ServedCall } from "../calls/log.ts";
import { minedName, OWN_SERVER } from "../platform/caller.ts";
import { newId } from "../platform/crypto.ts";
import { type Problem, parse, TOOL_ERROR_KEY } from "../platform/errors.ts";
import { maskInput } from "../platform/secrets.ts";
import { logFault, toProblem } from "../platform/worker/faults.ts";
import type { ToolContext } from "../platform/worker/tool.ts";
import type { ToolCall } from "../policy/decide.ts";
import { enforcePolicy, settle, type Use } from "../policy/enforce.ts";
import { loggedName } from "../protocol/calls/record.ts";
import { withoutValues } from "../protocol/calls/without-values.ts";
import { addNote, type Ending } from "../protocol/gateway.ts";
import { notUnderstoodBy } from "../protocol/unknown-arguments.ts";
import type { CatalogEntry } from "./catalog.ts";
import { coerce } from "./coerce.ts";
import type { JsonSchema } from "./listing.ts";

export const toolError = (text: string): CallToolResult => ({ isError: true, content: [{ type: "text", text }] });

/** The error of one of our own tools, with its code for programs. */
const problemResult = ({ code, message, retryable }: Problem, hint?: string | null): CallToolResult => ({
  ...toolError(hint ? `${message}\n${hint}` : message),
  _meta: { [TOOL_ERROR_KEY]: { code, retryable } },
});

/** An admitted call as plain data: its entry in the log, and what it has used. */
export interface Ticket {
  entry: ServedCall;
  use: Use;
}

/** A tool call that the policy has admitted. `finish` must be called once, and does not throw. */
export interface AdmittedCall {
  ticket: Ticket;
  note?: string;
  finish(ending: Ending): Promise<void>;
}

const entryFor = (context: ToolContext, server: string, { tool, args }: Pick<ToolCall, "tool" | "args">) => ({
  key: newId("call"),
  session: context.agentSession,
  grantId: context.caller.id,
  ...context.origin,
  server,
  tool: minedName(server, tool),
  argumentNames: Object.keys(args ?? {}).join(", "),
  at: Date.now(),
});

/** Logs a call that its grant's list of servers kept from one. */
export function logOutsideGrant(context: ToolContext, server: string, tool: string, reason: string): void {
  const refused = { status: "refused", decision: "denied", rule: "servers", error: reason, unmined: 1 } as const;
  logServedCall(context, { ...entryFor(context, loggedName(server), { tool, args: {} }), ...refused });
}

/** Logs how an admitted call ended, and settles what it used. `ending.error` must hold no argument. */
export async function finishCall(
  context: ToolContext,
  { entry, use }: Ticket,
  ending: Ending,
  { isLate = false } = {},
) {
  const { outcome, status, error, durationMs = Date.now() - entry.at } = ending;
  logServedCall(context, { ...entry, status, error, durationMs }, { isLate });
  await settle(context, use, outcome).catch((cause) => logFault("a call's quota could not be settled", cause));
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
  const begun = { ...entryFor(context, server, call), unmined: unmined || context.caller.kind !== "agent" ? 1 : null };
  const enforced = await enforcePolicy(context, server, call);
  const entry: ServedCall = { ...begun, ...enforced.logged, status: "partial" };
  if ("refusal" in enforced) {
    const error = withoutValues(enforced.reason, call.args);
    logServedCall(context, { ...entry, status: "refused", error, durationMs: Date.now() - entry.at });
    return enforced;
  }
  const ticket = { entry, use: enforced.use };
  const finish = ({ error, ...ending }: Ending) =>
    finishCall(context, ticket, { ...ending, error: error && withoutValues(error, call.args) });
  return { ticket, note: enforced.note, finish };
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
  const notUnderstood = notUnderstoodBy(listed, args);
  try {
    const input = parse(tool.input, args, "arguments");
    const handling = tool.handler(tool.risk === "Read" ? input : maskInput(input), context);
    const result = await Promise.race([handling, abandonment(context)]);
    if (!result) {
      await admitted.finish({ outcome: "unknown", status: "partial" });
      return toolError("The client disconnected.");
    }
    await admitted.finish({ outcome: "succeeded", status: "success" });
    const whole = notUnderstood ? { notUnderstood, ...result } : result;
    // Clients show either the text or the structured content, so each holds the whole result.
    const answer: CallToolResult = {
      content: [{ type: "text", text: JSON.stringify(whole) }],
      structuredContent: whole,
    };
    addNote(answer, admitted.note);
    return answer;
  } catch (error) {
    const problem = toProblem(error);
    // A 4xx problem means that the call had no effect, since our tools refuse bad input before they do anything.
    await admitted.finish({
      outcome: problem.status < 500 ? "rejected" : "unknown",
      status: "error",
      error: problem.message,
    });
    return problemResult(problem, problem.status < 500 ? notUnderstood : null);
  }
}
