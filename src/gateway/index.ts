import { Hono } from "hono";
import type { z } from "zod";
import { requireToken } from "../auth/guards.ts";
import type { Catalog } from "../mcp/catalog.ts";
import { contextOf } from "../mcp/context.ts";
import { logRefusedServers } from "../mcp/refusals.ts";
import { BUILTIN, OWN_SERVER, PEOPLE } from "../platform/caller.ts";
import { Problem } from "../platform/errors.ts";
import { type App, jsonBody } from "../platform/worker/http.ts";
import type { ToolContext } from "../platform/worker/tool.ts";
import { BUILTIN_TOOLS } from "../policy/builtin.ts";
import type { ToolsOf } from "../policy/routes.ts";
import { applyPolicy, OBSERVING, readPolicy } from "../policy/store.ts";
import { STDIO } from "../protocol/gateway.ts";
import { refreshTools } from "./client.ts";
import { proxy } from "./proxy.ts";
import { addServer, findUpstream, listServers, lookUpServer, NewServer, removeServer } from "./servers.ts";
import { beginSignIn } from "./sign-in.ts";

export { callUpstreamTool } from "./client.ts";

export { ticketRoutes } from "./tickets.ts";

export const toolsOfServers =
  (catalog: Catalog): ToolsOf =>
  async (env, scope, server, refreshing) => {
    if (server === OWN_SERVER) return catalog.select().map(({ tool }) => tool);
    if (server === BUILTIN) return BUILTIN_TOOLS;
    const upstream = await lookUpServer(env, scope, server);
    if (!upstream) return null;
    const trouble = refreshing && (await refreshTools({ ...scope, env, ...refreshing }, upstream));
    if (trouble && upstream.tools.size === 0) throw new Problem("unavailable", trouble.message);
    return [...upstream.tools.values()];
  };

/** Fewer than the six connections that a Worker's request may have waiting. */
const PROBED_AT_ONCE = 5;

/** The servers, each with why it does not answer now, or null. */
async function probeServers(context: ToolContext) {
  const [listed, probed] = [await listServers(context), new Map<string, string>()];
  const waiting = listed.values();
  const probe = async () => {
    for (const { name } of waiting) {
      const trouble = await refreshTools(context, await findUpstream(context.env, context, name));
      if (trouble) probed.set(name, trouble.message);
    }
  };
  await Promise.all(Array.from({ length: PROBED_AT_ONCE }, probe));
  return (await listServers(context)).map((server) => ({ ...server, trouble: probed.get(server.name) ?? null }));
}

async function add(context: ToolContext, wanted: z.infer<typeof NewServer>, origin: string) {
  const { env } = context;
  const { name, url, observe, client } = wanted;
  await addServer(env, context, wanted);
  // Observing never replaces a policy that somebody has applied.
  if (observe && (await readPolicy(context, name)).inForce.version === 0)
    await applyPolicy(context, name, OBSERVING, {});
  const { version, source } = (await readPolicy(context, name)).inForce;
  const upstream = await findUpstream(env, context, name);
  const trouble = await refreshTools(context, upstream);
  const hasToken = new Headers(wanted.headers).has("authorization");
  const challenge = hasToken ? undefined : trouble?.challenge;
  const signIn = challenge ? await beginSignIn(context, upstream, { challenge, origin, client }) : null;
  const flaws = [...upstream.tools.values()].flatMap(({ name, flaw }) => (flaw ? `${name} ${flaw}. Hide it.` : []));
  return {
    name,
    path: `/mcp/${name}`,
    toolCount: trouble || url === STDIO ? null : upstream.tools.size,
    warning: signIn ? null : (trouble?.message ?? (flaws.join(" ") || null)),
    signIn,
    policy: source === OBSERVING ? ("observing" as const) : version ? ("applied" as const) : ("none" as const),
  };
}

export const gatewayRoutes = new Hono<App>()
  .on(["POST", "GET", "DELETE"], "/mcp/:server", logRefusedServers, requireToken("agent"), async (c) => {
    const context = contextOf(c, c.req.param("server"));
    return proxy(context, await findUpstream(c.env, c.var, c.req.param("server")), c.req.raw);
  })
  .get("/api/servers", requireToken(...PEOPLE), async (c) => c.json({ servers: await listServers(c.var) }))
  .post("/api/servers/probe", requireToken(...PEOPLE), async (c) =>
    c.json({ servers: await probeServers(contextOf(c, OWN_SERVER)) }),
  )
  .post("/api/servers", requireToken("admin"), jsonBody(NewServer), async (c) =>
    c.json(await add(contextOf(c, OWN_SERVER), c.req.valid("json"), new URL(c.req.url).origin), 201),
  )
  // Whether it has this URL and these headers, which are never shown.
  .post(
    "/api/servers/:name/match",
    requireToken("admin"),
    jsonBody(NewServer.pick({ url: true, headers: true })),
    async (c) => {
      const [{ url, headers }, asked] = [await findUpstream(c.env, c.var, c.req.param("name")), c.req.valid("json")];
      const listed = (given: Record<string, string>) => JSON.stringify([...new Headers(given)]);
      return c.json({ isSame: url === asked.url && listed(headers) === listed(asked.headers) });
    },
  )
  .delete("/api/servers/:name", requireToken("admin"), async (c) => {
    await removeServer(c.env, c.var, c.req.param("name"));
    return c.json({ removed: c.req.param("name") });
  });
