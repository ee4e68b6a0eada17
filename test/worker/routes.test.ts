import { env } from "cloudflare:workers";
import { expect, test } from "vitest";
import { api, grant, ORIGIN, send, workspace } from "./support.ts";

const TOKENS = ["agent", "runner", "viewer", "approver", "admin", "owner"];
const EVERYONE = ["none", "revoked", ...TOKENS, "viewer cookie", "approver cookie", "admin cookie"];
const ADMINS = ["admin", "owner"];

/** Who gets past the door of each route. Everybody else must be turned away. */
const ADMITTED = [
  [
    EVERYONE,
    "GET /.well-known/oauth-protected-resource",
    "GET /.well-known/oauth-protected-resource/*",
    "GET /.well-known/oauth-authorization-server",
    "POST /oauth/register",
    "POST /oauth/token",
    "GET /oauth/upstream",
  ],
  [TOKENS, "GET /api/whoami", "GET /api/keys", "GET /api/enrolled-keys"],
  [["runner"], "GET /api/runner", "GET /api/runner/run", "POST /api/checks", "POST /api/checks/:id/handover"],
  [["agent"], "POST /mcp/:server", "GET /mcp/:server", "DELETE /mcp/:server"],
  [["agent", ...ADMINS], ...["admit", "settle", "tools"].map((step) => `POST /api/servers/:server/${step}`)],
  [
    ["agent", ...ADMINS],
    "POST /api/calls",
    "POST /api/recovery",
    "POST /v1/traces",
    "POST /v1/logs",
    "POST /api/records",
    "GET /api/learnings",
    "GET /api/checkouts/locate",
    "GET /api/checkouts/unfinished",
  ],
  [
    ["agent", "viewer", "approver", ...ADMINS],
    "ALL /mcp",
    "POST /api/mine",
    "GET /api/checkouts",
    "GET /api/runs/:id/receipts",
    "GET /api/runs/:id/review",
    "GET /api/loops",
    "GET /api/prices",
  ],
  [
    ["viewer", "approver", ...ADMINS],
    "POST /api/sign-in-links",
    "GET /api/servers",
    "POST /api/servers/probe",
    "GET /api/policies",
    "GET /api/policies/:name",
    "GET /api/decisions",
  ],
  [
    ADMINS,
    ...[
      "GET /api/grants",
      "POST /api/grants",
      "PATCH /api/grants/:name",
      "DELETE /api/grants/:name",
      "GET /api/audit",
      "POST /api/keys",
    ],
    ...[
      "POST /api/servers",
      "DELETE /api/servers/:name",
      "POST /api/servers/:name/match",
      "POST /api/servers/:name/suggestion",
    ],
    ...[
      "PUT /api/policies/:name",
      "POST /api/policies/:name/check",
      "POST /api/policies/:name/rollback",
      "POST /api/loops",
      "PUT /api/prices",
      "POST /api/findings/fixed",
      "POST /api/findings/unfixed",
    ],
    ...["DELETE /api/checkouts/:name", "GET /api/webhooks", "POST /api/webhooks", "DELETE /api/webhooks/:id"],
    ...["GET /api/records", "GET /api/records/output/:id", "POST /api/enrolled-keys"],
    ...["POST /api/records/named", "GET /api/backup", "POST /api/learnings", "POST /api/grants/:name/token"],
  ],
  [
    ["approver", ...ADMINS],
    "GET /api/approvals",
    "GET /api/approvals/:id",
    "DELETE /api/approvals/:id",
    "POST /api/approvals/:id",
    "POST /api/runs/:id/accept",
    "POST /api/runs/:id/reject",
  ],
  [
    ["approver cookie", "admin cookie"],
    "GET /gateway/approvals",
    "GET /gateway/approvals/:id",
    "POST /gateway/approvals/:id",
    "POST /runs/:id/accept",
    "POST /runs/:id/reject",
  ],
  [["owner"], "GET /api/workspaces", "POST /api/workspaces"],
  [
    EVERYONE,
    "GET /sign-in",
    "POST /sign-in",
    "GET /assets/dashboard.css",
    "GET /assets/dashboard.js",
    "GET /assets/icon.svg",
  ],
  [
    ["viewer cookie", "approver cookie", "admin cookie"],
    ...[
      "GET /",
      "GET /runs",
      "GET /runs/:id",
      "GET /dogfood",
      "GET /dogfood/:id",
      "GET /dogfood/cases/:id",
      "GET /gateway",
      "GET /gateway/decisions",
      "GET /gateway/policies/:name",
      "GET /gateway/policies/:name/versions/:version",
    ],
    ...[
      "GET /patterns",
      "GET /patterns/pair",
      "GET /patterns/session",
      "GET /patterns/reports",
      "GET /patterns/reports/now",
      "GET /patterns/reports/:period/:since",
      "POST /sign-out",
    ],
  ],
  [
    ["admin cookie"],
    ...[
      "POST /runs/:id/resume",
      "POST /runs/:id/cancel",
      "POST /dogfood/cases/:id",
      "POST /patterns/reports/fixed",
      "GET /patterns/reports/fixed",
      "POST /patterns/reports/unfixed",
      "POST /gateway/policies/:name",
    ],
    ...["POST /gateway/policies/:name/versions/:version", "GET /oauth/authorize", "POST /oauth/authorize"],
  ],
].flatMap(([admitted, ...routes]) => routes.map((route) => [route, admitted]));

test("the table has every route", () => {
  expect(env.ROUTES.toSorted(), "Add a new route to ADMITTED").toEqual(ADMITTED.map(([route]) => route).sort());
});

const { admin, manage } = await workspace();
const revoked = await manage("POST", "/api/grants", { name: "gone", kind: "admin" });
await manage("DELETE", "/api/grants/gone");
const tokens = { admin, owner: env.OWNER_TOKEN, revoked: revoked.token };
for (const kind of ["agent", "runner", "viewer", "approver"]) tokens[kind] = await grant(kind, {}, admin);

async function signIn(token) {
  const { path } = await api("POST", "/api/sign-in-links", undefined, token);
  const cookie = (await send(path)).headers.get("set-cookie").split(";")[0];
  const [, csrf] = (await (await send("/", { headers: { cookie } })).text()).match(/name="csrf" value="(\w+)"/);
  return { headers: { cookie, origin: ORIGIN }, body: `csrf=${csrf}` };
}
const credentials = {
  none: {},
  ...Object.fromEntries(
    Object.entries(tokens).map(([name, token]) => [name, { headers: { authorization: `Bearer ${token}` } }]),
  ),
};

test.each(ADMITTED)("%s admits only %j", async (route, admitted) => {
  const [verb, pattern] = route.split(" ");
  const method = verb === "ALL" ? "POST" : verb;
  const passed = [];
  for (const name of EVERYONE) {
    const { headers, body = "{}" } = credentials[name] ?? (await signIn(tokens[name.split(" ")[0]]));
    const response = await send(pattern.replace(/:\w+|\*/g, "x"), {
      method,
      headers,
      body: method === "GET" ? undefined : body,
    });
    const text = await response.text();
    // OAuth's own errors, and the sign-in form's, are about what was sent, not about who sent it.
    const atTheDoor = !["/oauth/token", "/sign-in"].includes(pattern) && !text.includes("No key is enrolled");
    const toSignIn = response.headers.get("location")?.startsWith("/sign-in") && !response.headers.has("set-cookie");
    expect(response.status, `${name}: ${text}`).toBeLessThan(500);
    if (!(atTheDoor && ([401, 403].includes(response.status) || toSignIn))) passed.push(name);
  }
  expect(passed).toEqual(admitted);
});
