import { Hono } from "hono";
import { requireToken } from "../auth/guards.ts";
import type { Catalog } from "../mcp/catalog.ts";
import { contextOf } from "../mcp/context.ts";
import { OWN_SERVER, PEOPLE } from "../platform/caller.ts";
import { Problem } from "../platform/errors.ts";
import { type App, jsonBody } from "../platform/worker/http.ts";
import type { ToolsOf } from "../policy/routes.ts";
import { refreshTools } from "./client.ts";
import { proxy } from "./proxy.ts";
import { addServer, findUpstream, listServers, NewServer, removeServer } from "./servers.ts";

export { callUpstreamTool } from "./client.ts";

export const toolsOfServers =
  (catalog: Catalog): ToolsOf =>
  async (env, scope, server, options) => {
    if (server === OWN_SERVER) return catalog.select().map(({ tool }) => tool);
    if (!(await listServers(scope)).some(({ name }) => name === server)) return null;
    const upstream = await findUpstream(env, scope, server);
    const trouble = options?.fresh ? await refreshTools(scope, upstream) : null;
    if (trouble && upstream.tools.size === 0) throw new Problem("unavailable", trouble);
    return [...upstream.tools.values()];
  };

export const gatewayRoutes = new Hono<App>()
  .on(["POST", "GET", "DELETE"], "/mcp/:server", requireToken("agent"), async (c) => {
    const context = contextOf(c, c.req.param("server"));
    return proxy(context, await findUpstream(c.env, c.var, c.req.param("server")), c.req.raw);
  })
  .get("/api/servers", requireToken(...PEOPLE), async (c) => c.json({ servers: await listServers(c.var) }))
  .post("/api/servers", requireToken("admin"), jsonBody(NewServer), async (c) => {
    const wanted = c.req.valid("json");
    await addServer(c.env, c.var, wanted);
    const upstream = await findUpstream(c.env, c.var, wanted.name);
    const warning = await refreshTools(c.var, upstream);
    return c.json(
      { name: wanted.name, path: `/mcp/${wanted.name}`, toolCount: warning ? null : upstream.tools.size, warning },
      201,
    );
  })
  .delete("/api/servers/:name", requireToken("admin"), async (c) => {
    await removeServer(c.env, c.var, c.req.param("name"));
    return c.json({ removed: c.req.param("name") });
  });
