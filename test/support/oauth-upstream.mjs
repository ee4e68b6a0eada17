// An MCP server behind OAuth, on loopback. Its refresh tokens rotate, and one that is used twice ends the sign-in.
import { createHash, randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";

export async function oauthUpstream({ registers = true } = {}) {
  const state = { access: null, refresh: null, refreshes: 0, calls: 0, lifetime: 3600, asked: null, session: "first" };
  function issue() {
    Object.assign(state, { access: `access-${randomUUID()}`, refresh: `refresh-${randomUUID()}` });
    return [
      200,
      { access_token: state.access, refresh_token: state.refresh, token_type: "Bearer", expires_in: state.lifetime },
    ];
  }
  const routes = {
    "/resource": () => [
      200,
      { resource: `${origin}/mcp`, authorization_servers: [origin], scopes_supported: ["tools"] },
    ],
    "/.well-known/oauth-authorization-server": () => [
      200,
      {
        issuer: origin,
        authorization_endpoint: `${origin}/authorize`,
        token_endpoint: `${origin}/token`,
        ...(registers && { registration_endpoint: `${origin}/register` }),
        response_types_supported: ["code"],
        code_challenge_methods_supported: ["S256"],
      },
    ],
    "/register": ({ body }) => [201, { ...JSON.parse(body), client_id: "registered" }],
    "/authorize": ({ query }) => {
      state.asked = Object.fromEntries(query);
      return [
        302,
        {},
        {
          location: `${query.get("redirect_uri")}?${new URLSearchParams({ code: "code", state: query.get("state") })}`,
        },
      ];
    },
    "/token": async ({ body }) => {
      const form = new URLSearchParams(body);
      const challenge = createHash("sha256")
        .update(form.get("code_verifier") ?? "")
        .digest("base64url");
      if (challenge === state.asked.code_challenge) return issue();
      state.refreshes++;
      await sleep(200);
      if (form.get("refresh_token") === state.refresh) return issue();
      Object.assign(state, { access: null, refresh: null });
      return [400, { error: "invalid_grant" }];
    },
    "/mcp": ({ body, method: verb, headers }) => {
      if (headers.authorization !== `Bearer ${state.access}`)
        return [401, {}, { "www-authenticate": `Bearer resource_metadata="${origin}/resource"` }];
      if (verb !== "POST") return [405, {}];
      const { id, method } = JSON.parse(body);
      if ((headers["mcp-session-id"] ?? state.session) !== state.session) return [404, {}];
      if (method === "tools/call") state.calls++;
      const result = {
        initialize: {
          protocolVersion: "2025-11-25",
          capabilities: { tools: {} },
          serverInfo: { name: "mock", version: "1" },
        },
        "tools/list": {
          tools: [
            { name: "get_issue", inputSchema: { type: "object" } },
            { name: "find", inputSchema: { type: "object", anyOf: [] } },
          ],
        },
        "tools/call": { content: [{ type: "text", text: "An issue" }] },
      }[method];
      if (id === undefined) return [202];
      return [
        200,
        { jsonrpc: "2.0", id, ...(result ? { result } : { error: { code: -32601, message: "Unknown" } }) },
        method === "initialize" && { "mcp-session-id": state.session },
      ];
    },
  };
  const server = createServer(async (request, response) => {
    const { pathname, searchParams: query } = new URL(request.url, origin);
    if (pathname === "/sse" && request.method === "GET")
      return response
        .writeHead(200, { "content-type": "text/event-stream" })
        .write("event: endpoint\ndata: /messages\n\n");
    const asked = { method: request.method, headers: request.headers, query, body: await text(request) };
    const [status, json, headers] = (await routes[pathname]?.(asked)) ?? [404, {}];
    response.writeHead(status, { "content-type": "application/json", ...headers }).end(JSON.stringify(json));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const origin = `http://127.0.0.1:${server.address().port}`;
  return { origin, url: `${origin}/mcp`, state, close: () => server.close().closeAllConnections() };
}
