import { Hono } from "hono";
import { z } from "zod";
import { listGrants } from "../auth/grants.ts";
import { requireToken } from "../auth/guards.ts";
import { BUILTIN, DECIDERS, OWN_SERVER, PEOPLE } from "../platform/caller.ts";
import { Problem, parse } from "../platform/errors.ts";
import { slug } from "../platform/limits.ts";
import type { Scope } from "../platform/worker/database.ts";
import type { Env } from "../platform/worker/env.ts";
import { type App, jsonBody, queryParams } from "../platform/worker/http.ts";
import { Before } from "../platform/worker/paging.ts";
import { parsePolicy } from "../protocol/policy/parse.ts";
import { type KnownTool, suggestPolicy, warningsAbout } from "./advice.ts";
import { Answer, allowancesOf, answerApproval, endAllowance, heldCall, pendingApprovals } from "./answers.ts";
import { SUGGESTED_BUILTIN } from "./builtin.ts";
import {
  countDecisions,
  DecisionQuery,
  decisionGroups,
  listDecisions,
  observedUse,
  shadowFindings,
} from "./decisions.ts";
import { applyPolicy, DEFAULT_POLICY, historyOf, policyNames, readPolicy, rollBack } from "./store.ts";

/** Looks up a server's tools, ours included; null if there is no such server. `refreshing` refetches them. */
export type ToolsOf = (
  env: Env,
  scope: Scope,
  server: string,
  refreshing?: { waitUntil(work: Promise<unknown>): void },
) => Promise<KnownTool[] | null>;

export async function describePolicy(scope: Scope, name: string, before?: number) {
  const { inForce, draft } = await readPolicy(scope, name);
  const shadow = draft && {
    version: draft.version,
    source: draft.source,
    wouldStop: await shadowFindings(scope, `${name}@${draft.version}`),
  };
  return {
    name,
    version: inForce.version,
    source: inForce.source,
    shadow,
    history: await historyOf(scope, name, before),
  };
}

/** The servers whose calls a policy judges: the one that it is the usual policy of, and those that grants bind it to. */
async function serversUnder(scope: Scope, name: string): Promise<string[]> {
  const bindings = (await listGrants(scope)).flatMap(({ policies, revokedAt }) =>
    revokedAt ? [] : Object.entries(policies),
  );
  const bound = bindings.flatMap(([server, policy]) => (policy === name ? server : []));
  return [...new Set([name === DEFAULT_POLICY ? OWN_SERVER : name, ...bound])];
}

/** Parses a policy and returns its warnings, using the tools of `server`, or else of the servers that it judges. */
export async function checkPolicy(
  toolsOf: ToolsOf,
  env: Env,
  scope: Scope,
  { name, source, server }: { name: string; source: string; server?: string },
): Promise<string[]> {
  const policy = parsePolicy(source);
  const servers = server ? [server] : await serversUnder(scope, name);
  const known = (await Promise.all(servers.map((one) => toolsOf(env, scope, one)))).filter((tools) => !!tools);
  const unchecked = server
    ? `There is no server named ${server} yet, so the tool names were not checked.`
    : `No grant is bound to ${name}, so its tool names were not checked. Name their server with --server.`;
  return [
    ...warningsAbout(policy, known.flat(), { hasFolders: servers.includes(BUILTIN) }),
    ...(known.length > 0 ? [] : [unchecked]),
  ];
}

const Source = z.object({ source: z.string(), shadow: z.boolean().default(false), server: slug.optional() });
const Rollback = z.object({ to: z.int().min(0).optional() });
const Offset = z.object({ offset: z.coerce.number().int().min(0).optional() });

export const policyRoutes = (toolsOf: ToolsOf) =>
  new Hono<App>()
    .get("/api/policies", requireToken(...PEOPLE), async (c) => c.json({ policies: await policyNames(c.var) }))
    .get("/api/policies/:name", requireToken(...PEOPLE), queryParams(Before), async (c) =>
      c.json(await describePolicy(c.var, c.req.param("name"), c.req.valid("query").before)),
    )
    .put("/api/policies/:name", requireToken("admin"), jsonBody(Source), async (c) => {
      const name = parse(slug, c.req.param("name"), "policy name");
      const { source, shadow, server } = c.req.valid("json");
      const warnings = await checkPolicy(toolsOf, c.env, c.var, { name, source, server });
      return c.json({ name, version: await applyPolicy(c.var, name, source, { draft: shadow }), shadow, warnings });
    })
    .post("/api/policies/:name/check", requireToken("admin"), jsonBody(Source), async (c) =>
      c.json({
        warnings: await checkPolicy(toolsOf, c.env, c.var, { name: c.req.param("name"), ...c.req.valid("json") }),
      }),
    )
    .post("/api/policies/:name/rollback", requireToken("admin"), jsonBody(Rollback), async (c) => {
      const { to } = c.req.valid("json");
      return c.json(await rollBack(c.var, parse(slug, c.req.param("name"), "policy name"), { to }));
    })
    .post("/api/servers/:name/suggestion", requireToken("admin"), async (c) => {
      const server = c.req.param("name");
      if (server === BUILTIN) return c.json({ source: SUGGESTED_BUILTIN });
      const tools = await toolsOf(c.env, c.var, server, { waitUntil: (work) => c.executionCtx.waitUntil(work) });
      if (!tools) throw new Problem("not_found", `There is no server named ${server}. See \`waybill server list\`.`);
      if (tools.length === 0)
        throw new Problem("conflict", `No tool of ${server} has been seen yet. Let an agent use it first.`);
      return c.json({ source: suggestPolicy(server, tools, await observedUse(c.var, server)) });
    })
    .get("/api/decisions", requireToken(...PEOPLE), queryParams(DecisionQuery), async (c) => {
      const query = c.req.valid("query");
      return c.json({
        decisions: await listDecisions(c.var, query),
        total: await countDecisions(c.var, query),
        groups: await decisionGroups(c.var, query),
      });
    })
    .get("/api/approvals", requireToken(...DECIDERS), queryParams(Offset), async (c) =>
      c.json({
        ...(await pendingApprovals(c.env, c.var, c.req.valid("query").offset)),
        allowances: await allowancesOf(c.env, c.var),
      }),
    )
    .get("/api/approvals/:id", requireToken(...DECIDERS), async (c) =>
      c.json(await heldCall(c.env, c.var, c.req.param("id"))),
    )
    .delete("/api/approvals/:id", requireToken(...DECIDERS), async (c) => {
      await endAllowance(c.var, c.req.param("id"));
      return c.json({ ended: c.req.param("id") });
    })
    .post("/api/approvals/:id", requireToken(...DECIDERS), jsonBody(Answer), async (c) => {
      const answer = c.req.valid("json");
      await answerApproval(c.var, c.req.param("id"), answer);
      return c.json({ id: c.req.param("id"), status: answer.approve ? "approved" : "rejected" });
    });
