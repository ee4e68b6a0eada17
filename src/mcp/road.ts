import type { CallToolResult } from "@modelcontextprotocol/server";
import { logServedCall } from "../calls/log.ts";
import { parse, toProblem } from "../platform/errors.ts";
import type { ToolContext } from "../platform/tool.ts";
import type { Entry } from "./catalog.ts";
import { coerce } from "./coerce.ts";
import type { JsonSchema } from "./listing.ts";

export const toolError = (text: string): CallToolResult => ({ isError: true, content: [{ type: "text", text }] });

export const textOf = ({ content = [] }: Partial<CallToolResult>) =>
  content.flatMap((part) => (part.type === "text" ? part.text : [])).join("\n");

/** The road of every call to one of our tools, once its caller is known: decide, execute, log. */
export async function callTool({ tool, listed }: Entry, given: unknown, context: ToolContext): Promise<CallToolResult> {
  const at = Date.now();
  const log = (status: "success" | "error", error?: string) =>
    logServedCall(context.env.DB, context.waitUntil, {
      workspace: context.workspace,
      session: context.session,
      grantId: context.caller.id,
      tool: tool.name,
      unmined: tool.unmined || context.caller.kind !== "agent" ? 1 : null,
      at,
      durationMs: Date.now() - at,
      status,
      error,
    });
  try {
    const result = await tool.handler(
      parse(tool.input, coerce(given ?? {}, listed.inputSchema as JsonSchema), "arguments"),
      context,
    );
    log("success");
    // Clients show one or the other, so each is complete.
    return { content: [{ type: "text", text: JSON.stringify(result) }], structuredContent: result };
  } catch (error) {
    const { message } = toProblem(error);
    log("error", message);
    return toolError(message);
  }
}
