import { callerById } from "../auth/grants.ts";
import type { Catalog } from "../mcp/catalog.ts";
import { callTool } from "../mcp/road.ts";
import { database } from "../platform/database.ts";
import type { Env } from "../platform/env.ts";
import type { ToolContext } from "../platform/tool.ts";
import type { Ports } from "./host.ts";
import type { Run } from "./machine/state.ts";

/** Calls the run's dogfood tool under the run's grant, by the same road as any other call. */
export async function callDogfoodTool(
  { env, catalog, waitUntil }: { env: Env; catalog: Catalog; waitUntil: ToolContext["waitUntil"] },
  run: Run,
  again: boolean,
): ReturnType<Ports["callTool"]> {
  const { toolName = "", toolArgs } = run.request.dogfood ?? {};
  const entry = catalog.find(toolName);
  if (!entry) return { passed: false, output: `There is no tool named ${toolName}.` };
  if (entry.toolset === "runs" && entry.tool.risk !== "Read") {
    return { passed: false, output: "A run cannot start or steer runs as its dogfood." };
  }
  if (again && entry.tool.risk !== "Read" && !entry.tool.idempotent) return { passed: null, output: "" };
  const caller = await callerById(env, run.grant.id);
  if (!caller) return { passed: false, output: "The grant that started this run is revoked." };
  const context = { env, db: database(env), workspace: run.workspace, caller, session: run.id, waitUntil };
  const { isError, content } = await callTool(entry, toolArgs, context);
  return { passed: !isError, output: content.map((part) => (part.type === "text" ? part.text : "")).join("\n") };
}
