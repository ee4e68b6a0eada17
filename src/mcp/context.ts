import type { Context } from "hono";
import type { App } from "../platform/worker/http.ts";
import type { ToolContext } from "../platform/worker/tool.ts";
import { loggedOrigin } from "../protocol/calls/record.ts";
import { agentSessionOf, mcpSessionOf } from "./sessions.ts";

/** The context of the calls in one authenticated request to `server`'s MCP URL. */
export function contextOf(c: Context<App>, server: string): ToolContext {
  const { caller, db, workspace } = c.var;
  const mcpSession = mcpSessionOf(c.env, caller, server, c.req.raw);
  const waitUntil = (work: Promise<unknown>) => c.executionCtx.waitUntil(work);
  return {
    env: c.env,
    db,
    workspace,
    caller,
    origin: loggedOrigin(c.req.query()),
    mcpSession,
    agentSession: agentSessionOf(caller, server, mcpSession),
    signal: c.req.raw.signal,
    waitUntil,
  };
}
