import type { CallToolResult } from "@modelcontextprotocol/server";
import { callerById } from "../auth/grants.ts";
import type { Catalog } from "../mcp/catalog.ts";
import { callTool } from "../mcp/pipeline.ts";
import { OWN_SERVER } from "../platform/caller.ts";
import { scopeOf } from "../platform/worker/database.ts";
import type { ToolContext } from "../platform/worker/tool.ts";
import { policyOf } from "../policy/store.ts";
import { textOf } from "../protocol/gateway.ts";
import type { Ports } from "./host.ts";
import { originOf, type Run } from "./machine/state.ts";

interface Wiring extends Pick<ToolContext, "env" | "waitUntil"> {
  catalog: Catalog;
  callUpstreamTool(
    context: ToolContext,
    server: string,
    name: string,
    args?: Record<string, unknown>,
  ): Promise<CallToolResult>;
}

const refuse = (output: string) => async () => ({ passed: false, output });

/** Prepares a call to a run's dogfood tool (ours or `server/tool`), under its grant and through the call pipeline. */
export async function prepareDogfoodCall(
  { env, waitUntil, catalog, callUpstreamTool }: Wiring,
  run: Run,
  { wasCutOff }: { wasCutOff: boolean },
): ReturnType<Ports["prepareTool"]> {
  const { toolName = "", toolArgs } = run.request.dogfood ?? {};
  const entry = catalog.find(toolName);
  const [, server = OWN_SERVER, upstreamName] = /^([^/]+)\/(.+)$/.exec(toolName) ?? [];
  if (!entry && !upstreamName)
    return refuse(`There is no tool named ${toolName}. An upstream's is written server/tool.`);
  if (entry?.toolset === "runs" && entry.tool.risk !== "Read")
    return refuse("A run cannot start or steer runs as its dogfood.");
  if (wasCutOff && entry?.tool.risk !== "Read" && !entry?.tool.idempotent)
    return async () => ({ passed: null, output: "" });
  const caller = await callerById(env, run.grant.id);
  if (!caller) return refuse("The grant that started this run is revoked.");
  const context = {
    env,
    ...scopeOf(env, run.workspace),
    caller,
    origin: originOf(run),
    agentSession: run.id,
    mcpSession: null,
    waitUntil,
  };
  // Load the policy first: if D1 is down this throws and the run waits. The pipeline would deny the call instead, and
  // so fail the attempt.
  await policyOf(context, caller, server);
  return async () => {
    const result = await (entry
      ? callTool(entry, toolArgs, context)
      : callUpstreamTool(context, server, upstreamName ?? "", toolArgs));
    return { passed: !result.isError, output: textOf(result) };
  };
}
