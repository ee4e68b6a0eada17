import { and, eq } from "drizzle-orm";
import { Hono } from "hono";
import { z } from "zod";
import { administer } from "../auth/audit.ts";
import { callerById } from "../auth/grants.ts";
import { only } from "../auth/guards.ts";
import { forgetCached } from "../platform/cache.ts";
import { type Caller, mayUseCheckout } from "../platform/caller.ts";
import type { Scope } from "../platform/database.ts";
import type { Env } from "../platform/env.ts";
import { Problem, parse } from "../platform/errors.ts";
import { type App, bodyOf } from "../platform/http.ts";
import { line, name, slug } from "../platform/limits.ts";
import { RUNNER_PATH } from "../protocol/messages.ts";
import { RUNNER_HEADER, type Runner } from "./checkout-object.ts";
import { listCheckouts, runsAwaitingCheckout } from "./list.ts";
import { checkoutObject, runObject } from "./objects.ts";
import { acceptRun, awaitRun, receiptsOf } from "./service.ts";
import { checkouts } from "./tables.ts";

async function register(env: Env, scope: Scope, checkout: string, runner: string): Promise<void> {
  const seen = { runner, connectedAt: Date.now() };
  await scope.db
    .insert(checkouts)
    .values({ workspace: scope.workspace, name: checkout, ...seen })
    .onConflictDoUpdate({ target: [checkouts.workspace, checkouts.name], set: seen });
  forgetCached();
  for (const { runId, grantId } of await runsAwaitingCheckout(scope)) {
    const starter = await callerById(env, grantId);
    if (starter && mayUseCheckout(starter, checkout)) await runObject(env, scope.workspace, runId).assign(checkout);
  }
}

/** A socket outlives the check of its token, so revoking has to close it. */
export async function dismissRunners(env: Env, scope: Scope, grant: Caller): Promise<void> {
  if (grant.kind !== "runner") return;
  for (const { name } of await listCheckouts(scope)) await checkoutObject(env, scope.workspace, name).dismiss(grant.id);
}

export const runRoutes = new Hono<App>()
  .get(RUNNER_PATH, only("runner"), async (c) => {
    const { caller, workspace } = c.var;
    const { checkout, journal } = parse(z.object({ checkout: slug, journal: slug }), c.req.query(), "query");
    if (c.req.header("upgrade")?.toLowerCase() !== "websocket") {
      throw new Problem("invalid", "This is the runner's WebSocket. Use `waybill runner`.");
    }
    if (!mayUseCheckout(caller, checkout)) {
      throw new Problem("forbidden", `This token may register only: ${caller.checkouts?.join(", ")}. Pass --name.`);
    }
    await register(c.env, c.var, checkout, caller.name);
    const runner: Runner = { workspace, grantId: caller.id, name: caller.name, journal };
    const headers = { upgrade: "websocket", [RUNNER_HEADER]: JSON.stringify(runner) };
    return checkoutObject(c.env, workspace, checkout).fetch(new Request(c.req.url, { headers }));
  })
  .get("/api/checkouts", only("agent", "admin", "viewer"), async (c) => {
    const usable = (await listCheckouts(c.var)).filter((checkout) => mayUseCheckout(c.var.caller, checkout.name));
    const described = usable.map(async ({ workspace, ...checkout }) => ({
      ...checkout,
      online: await checkoutObject(c.env, workspace, checkout.name).online(),
    }));
    return c.json({ checkouts: await Promise.all(described) });
  })
  .delete("/api/checkouts/:name", only("admin"), async (c) => {
    const { db, workspace } = c.var;
    const match = and(eq(checkouts.workspace, workspace), eq(checkouts.name, c.req.param("name")));
    if (!(await db.$count(checkouts, match))) throw new Problem("not_found", "There is no such checkout.");
    await administer(c.var, "checkout.remove", c.req.param("name"), db.delete(checkouts).where(match));
    return c.json({ removed: c.req.param("name") });
  })
  .get("/api/runs/:id/receipts", only("agent", "admin", "viewer"), async (c) =>
    c.json(await receiptsOf({ ...c.var, env: c.env }, c.req.param("id"))),
  )
  .post("/api/runs/:id/accept", only("admin"), async (c) => {
    const context = { ...c.var, env: c.env };
    const { tree, reason } = await bodyOf(c, z.object({ tree: name, reason: line.optional() }));
    await acceptRun(context, c.req.param("id"), tree, reason);
    return c.json(await awaitRun(context, c.req.param("id"), 0));
  });
