import { ProtocolError, ProtocolErrorCode, ResourceNotFoundError, Server } from "@modelcontextprotocol/server";
import { createMcpHandler } from "agents/mcp/server";
import { Hono } from "hono";
import { z } from "zod";
import { version } from "../../package.json";
import { requireToken } from "../auth/guards.ts";
import { OWN_SERVER, PEOPLE } from "../platform/caller.ts";
import { newId } from "../platform/crypto.ts";
import { fields } from "../platform/loose-json.ts";
import { toProblem } from "../platform/worker/faults.ts";
import { type App, readJson } from "../platform/worker/http.ts";
import type { ToolContext } from "../platform/worker/tool.ts";
import { policyOf } from "../policy/store.ts";
import { textOf } from "../protocol/gateway.ts";
import { isHidden } from "../protocol/policy/model.ts";
import type { Catalog, CatalogEntry } from "./catalog.ts";
import { contextOf } from "./context.ts";
import { callTool } from "./pipeline.ts";
import { logRefusedServers } from "./refusals.ts";
import { issueMcpSession, SESSION_HEADER } from "./sessions.ts";

const INSTRUCTIONS =
  "Before you say that work is done, call run_self_directed_delivery_loop with the goal: it runs the project's own " +
  "checks and signs what passed. Only verification.verified means done. Whenever a result has `next`, do what it says.";

const MARKDOWN = "text/markdown";

function createServer(offered: CatalogEntry[], context: ToolContext): Server {
  const server = new Server(
    { name: "waybill", version },
    { capabilities: { tools: {}, resources: {} }, instructions: INSTRUCTIONS },
  );
  server.setRequestHandler("tools/list", async () => {
    const { inForce } = await policyOf(context, context.caller, OWN_SERVER).catch((error) =>
      Promise.reject(toProblem(error)),
    );
    return { tools: offered.filter(({ tool }) => !isHidden(inForce.policy, tool.name)).map((entry) => entry.listed) };
  });
  server.setRequestHandler("tools/call", ({ params }, { mcpReq }) => {
    const entry = offered.find(({ tool }) => tool.name === params.name);
    if (!entry) throw new ProtocolError(ProtocolErrorCode.InvalidParams, `Unknown tool: ${params.name}`);
    const progressToken = params._meta?.progressToken;
    const own = { ...context, requestId: mcpReq.id };
    if (progressToken === undefined) return callTool(entry, params.arguments, own);
    let sent = 0;
    const progress = (message: string) =>
      mcpReq.notify({ method: "notifications/progress", params: { progressToken, progress: ++sent, message } });
    return callTool(entry, params.arguments, { ...own, progress });
  });
  const resources = offered.flatMap((entry) =>
    (entry.tool.resources ?? []).map((resource) => ({ ...resource, entry })),
  );
  server.setRequestHandler("resources/list", () => ({
    resources: resources.map(({ uri, name }) => ({ uri, name, mimeType: MARKDOWN })),
  }));
  server.setRequestHandler("resources/templates/list", () => ({ resourceTemplates: [] }));
  server.setRequestHandler("resources/read", async ({ params: { uri } }) => {
    const resource = resources.find((known) => known.uri === uri);
    if (!resource) throw new ResourceNotFoundError(uri);
    const result = await callTool(resource.entry, resource.arguments, context);
    if (result.isError) throw new ProtocolError(ProtocolErrorCode.InvalidRequest, textOf(result));
    return {
      contents: [{ uri, mimeType: MARKDOWN, text: (result.structuredContent as { markdown: string }).markdown }],
    };
  });
  return server;
}

/** workerd learns that a client has gone only by writing to it, so such an answer is a stream with a heartbeat. */
const WATCHED = { responseMode: "sse", keepAliveMs: 250 } as const;

const Cancellation = z.object({
  method: z.literal("notifications/cancelled"),
  params: z.object({ requestId: z.union([z.string(), z.number()]) }),
});

/** `onGivenUp` is told of each call for which a client has stopped waiting. */
export const mcpRoutes = (catalog: Catalog, onGivenUp: (context: ToolContext) => Promise<void>) =>
  new Hono<App>().all("/mcp", logRefusedServers, requireToken("agent", ...PEOPLE), async (c) => {
    const offered = catalog.select(c.req.query("toolsets"));
    const parsedBody = c.req.method === "POST" ? await readJson(c.req.raw) : undefined;
    const context = contextOf(c, OWN_SERVER);
    const { data: cancellation } = Cancellation.safeParse(parsedBody);
    if (cancellation && context.mcpSession) await onGivenUp({ ...context, ...cancellation.params });
    // The handler's own origin checks are off, since `checkRequest` has already checked Origin.
    const handler = createMcpHandler(() => createServer(offered, context), {
      corsOptions: false,
      allowedOriginHostnames: "*",
      ...(catalog.find(String(fields(fields(parsedBody).params).name))?.tool.waitsOnItsWork && WATCHED),
    });
    const response = await handler.fetch(c.req.raw, { parsedBody });
    if (response.ok && (parsedBody as { method?: unknown } | null)?.method === "initialize") {
      response.headers.set(SESSION_HEADER, issueMcpSession(c.env, c.var.caller, OWN_SERVER, newId("mcp")));
    }
    return response;
  });
