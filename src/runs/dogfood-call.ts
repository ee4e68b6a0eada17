import type { CallToolResult } from "@modelcontextprotocol/server";
import { callerById } from "../auth/grants.ts";
import type { Catalog } from "../mcp/catalog.ts";
import { callTool, textOf } from "../mcp/road.ts";
import { database } from "../platform/database.ts";
import type { ToolContext } from "../platform/tool.ts";
import type { Ports } from "./host.ts";
import type { Run } from "./machine/state.ts";

interface Wiring extends Pick<ToolContext, "env" | "waitUntil"> {
  catalog: Catalog;
  callUpstreamTool(
    context: ToolContext,
    server: string,
    name: string,
    args?: Record<string, unknown>,
  ): Promise<CallToolResult>;
}

/** Calls the run's dogfood tool, ours or `server/tool`, under the run's grant and by the same road as any other call. */
export async function callDogfoodTool(
  { env, waitUntil, catalog, callUpstreamTool }: Wiring,
  run: Run,
  again: boolean,
): ReturnType<Ports["callTool"]> {
  const { toolName = "", toolArgs } = run.request.dogfood ?? {};
  const entry = catalog.find(toolName);
  const [, server, upstreamName = ""] = /^([^/]+)\/(.+)$/.exec(toolName) ?? [];
  if (!entry && !server)
    return { passed: false, output: `There is no tool named ${toolName}. An upstream's is written server/tool.` };
  if (entry?.toolset === "runs" && entry.tool.risk !== "Read") {
    return { passed: false, output: "A run cannot start or steer runs as its dogfood." };
  }
  if (again && entry?.tool.risk !== "Read" && !entry?.tool.idempotent) return { passed: null, output: "" };
  const caller = await callerById(env, run.grant.id);
  if (!caller) return { passed: false, output: "The grant that started this run is revoked." };
  const context = {
    env,
    db: database(env),
    workspace: run.workspace,
    caller,
    session: run.id,
    mcpSession: null,
    waitUntil,
  };
  const result = await (entry
    ? callTool(entry, toolArgs, context)
    : callUpstreamTool(context, server as string, upstreamName, toolArgs));
  return { passed: !result.isError, output: textOf(result) };
}
