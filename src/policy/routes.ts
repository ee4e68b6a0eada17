import { Hono } from "hono";
import { z } from "zod";
import { requireToken } from "../auth/guards.ts";
import { DECIDERS, OWN_SERVER, PEOPLE } from "../platform/caller.ts";
import { Problem, parse } from "../platform/errors.ts";
import { line, slug } from "../platform/limits.ts";
import type { Scope } from "../platform/worker/database.ts";
import type { Env } from "../platform/worker/env.ts";
import { type App, jsonBody, queryParams } from "../platform/worker/http.ts";
import { parsePolicy } from "../protocol/policy/parse.ts";
import { type KnownTool, suggestPolicy, warningsAbout } from "./advice.ts";
import { answerApproval, pendingApprovals } from "./approvals.ts";
import { DecisionQuery, listDecisions, observedUse, shadowFindings } from "./decisions.ts";
import { applyPolicy, historyOf, policyNames, readPolicy, rollBack } from "./store.ts";

/** Looks up a server's tools, ours included; null if there is no such server. `fresh` refetches an upstream's. */
export type ToolsOf = (
  env: Env,
  scope: Scope,
  server: string,
  options?: { fresh: boolean },
) => Promise<KnownTool[] | null>;

export async function describePolicy(scope: Scope, name: string) {
  const { inForce, draft } = await readPolicy(scope, name);
  const shadow = draft && {
    version: draft.version,
    source: draft.source,
    wouldStop: await shadowFindings(scope, `${name}@${draft.version}`),
  };
  return { name, version: inForce.version, source: inForce.source, shadow, history: await historyOf(scope, name) };
}

/** Parses a policy and returns its warnings, using the tools of the server of the same name, or else our own. */
export async function checkPolicy(
  toolsOf: ToolsOf,
  env: Env,
  scope: Scope,
  name: string,
  source: string,
): Promise<string[]> {
  const policy = parsePolicy(source);
  return warningsAbout(policy, (await toolsOf(env, scope, name)) ?? (await toolsOf(env, scope, OWN_SERVER)) ?? []);
}

const Source = z.object({ source: z.string(), shadow: z.boolean().default(false) });
const Rollback = z.object({ to: z.int().min(0).optional() });
const Answer = z.object({ approve: z.boolean(), note: line.optional() });

export const policyRoutes = (toolsOf: ToolsOf) =>
  new Hono<App>()
    .get("/api/policies", requireToken(...PEOPLE), async (c) => c.json({ policies: await policyNames(c.var) }))
    .get("/api/policies/:name", requireToken(...PEOPLE), async (c) =>
      c.json(await describePolicy(c.var, c.req.param("name"))),
    )
    .put("/api/policies/:name", requireToken("admin"), jsonBody(Source), async (c) => {
      const name = parse(slug, c.req.param("name"), "policy name");
      const { source, shadow } = c.req.valid("json");
      const warnings = await checkPolicy(toolsOf, c.env, c.var, name, source);
      return c.json({ name, version: await applyPolicy(c.var, name, source, { draft: shadow }), shadow, warnings });
    })
    .post("/api/policies/:name/check", requireToken("admin"), jsonBody(Source), async (c) =>
      c.json({
        warnings: await checkPolicy(toolsOf, c.env, c.var, c.req.param("name"), c.req.valid("json").source),
      }),
    )
    .post("/api/policies/:name/rollback", requireToken("admin"), jsonBody(Rollback), async (c) => {
      const { to } = c.req.valid("json");
      return c.json(await rollBack(c.var, parse(slug, c.req.param("name"), "policy name"), to));
    })
    .post("/api/servers/:name/suggestion", requireToken("admin"), async (c) => {
      const server = c.req.param("name");
      const tools = await toolsOf(c.env, c.var, server, { fresh: true });
      if (!tools) throw new Problem("not_found", `There is no server named ${server}. See \`waybill server list\`.`);
      return c.json({ source: suggestPolicy(server, tools, await observedUse(c.var, server)) });
    })
    .get("/api/decisions", requireToken(...PEOPLE), queryParams(DecisionQuery), async (c) =>
      c.json({ decisions: await listDecisions(c.var, c.req.valid("query")) }),
    )
    .get("/api/approvals", requireToken(...DECIDERS), async (c) =>
      c.json({ approvals: await pendingApprovals(c.env, c.var) }),
    )
    .post("/api/approvals/:id", requireToken(...DECIDERS), jsonBody(Answer), async (c) => {
      const { approve, note } = c.req.valid("json");
      await answerApproval(c.var, c.req.param("id"), { approve, note });
      return c.json({ id: c.req.param("id"), status: approve ? "approved" : "rejected" });
    });
