import { Hono } from "hono";
import { z } from "zod";
import { callerById } from "../auth/grants.ts";
import { requireToken } from "../auth/guards.ts";
import { type Caller, mayUseCheckout } from "../platform/caller.ts";
import { Problem, parse } from "../platform/errors.ts";
import { filled, line } from "../platform/limits.ts";
import type { Scope } from "../platform/worker/database.ts";
import type { Env } from "../platform/worker/env.ts";
import { type App, jsonBody, queryParams } from "../platform/worker/http.ts";
import { Hello, RUNNER_PATH } from "../protocol/messages.ts";
import { CheckRequest } from "../protocol/request.ts";
import { type ConnectedRunner, RUNNER_HEADER } from "./checkout-object.ts";
import { listCheckouts, register } from "./checkouts.ts";
import { runsAwaitingCheckout } from "./list.ts";
import { checkoutObject, runObject, unwrap } from "./objects.ts";
import { STANDING } from "./queue.ts";
import { awaitRun, handOverCheck, type RunContext, runIdFor, startCheck } from "./service.ts";

/** The routes for runner tokens. */

const OneRun = z.object({
  run: z
    .string()
    .regex(/^run_\w{1,64}$/, "is not a run's id")
    .optional(),
  key: Hello.shape.key,
});

const Handover = z.object({ reason: filled(line) });

const runIdIn = (context: RunContext, { run, key }: z.infer<typeof OneRun>) => run ?? (key && runIdFor(context, key));

async function assignWaitingRuns(context: RunContext, checkout: string, machine: string | null): Promise<void> {
  const { env, workspace } = context;
  for (const { runId, grantId } of await runsAwaitingCheckout(context)) {
    const starter = await callerById(env, grantId);
    if (starter && mayUseCheckout(starter, checkout)) await runObject(env, workspace, runId).assign(checkout, machine);
  }
}

/** The checkout that an existing run began in, for a dedicated runner in the run's folder to join. Otherwise null. */
async function checkoutOfRun({ env, workspace, caller }: RunContext, runId: string, hello: z.infer<typeof Hello>) {
  const found = await runObject(env, workspace, runId).outline(caller);
  if (!("value" in found)) return null;
  const { checkout, machine, path } = found.value;
  return machine === hello.machine && path === hello.path ? checkout : null;
}

/** Disconnects a revoked grant's runners. A socket's token is checked only when it connects. */
export async function dismissRunners(env: Env, scope: Scope, grant: Caller): Promise<void> {
  if (grant.kind !== "runner") return;
  for (const { name } of await listCheckouts(scope)) await checkoutObject(env, scope.workspace, name).dismiss(grant.id);
}

export const runnerRoutes = new Hono<App>()
  .get(RUNNER_PATH, requireToken("runner"), async (c) => {
    const context = { ...c.var, env: c.env };
    const { caller, workspace } = context;
    const hello = parse(Hello.extend(OneRun.shape), c.req.query(), "query");
    if (c.req.header("upgrade")?.toLowerCase() !== "websocket") {
      throw new Problem("invalid", "This is the runner's WebSocket. Use `waybill runner`.");
    }
    const { journal, protocol, machine, path } = hello;
    const runId = runIdIn(context, hello);
    const checkout = (runId && (await checkoutOfRun(context, runId, hello))) || (await register(context, hello));
    if (!runId) await assignWaitingRuns(context, checkout, machine ?? null);
    const who = { workspace, checkout, grantId: caller.id, name: caller.name, expiresAt: caller.expiresAt };
    const runner: ConnectedRunner = { ...who, seat: runId ?? STANDING, journal, protocol, machine, path };
    const headers = { upgrade: "websocket", [RUNNER_HEADER]: encodeURIComponent(JSON.stringify(runner)) };
    return checkoutObject(c.env, workspace, checkout).fetch(new Request(c.req.url, { headers }));
  })
  .get(`${RUNNER_PATH}/run`, requireToken("runner"), queryParams(OneRun), async (c) => {
    const context = { ...c.var, env: c.env };
    const runId = runIdIn(context, c.req.valid("query"));
    if (!runId) throw new Problem("invalid", "Name the run, as ?run=ID or ?key=KEY.");
    const { status, verified } = unwrap(await runObject(c.env, context.workspace, runId).outline(context.caller));
    return c.json({ runId, status, verified });
  })
  .post("/api/checks", requireToken("runner"), jsonBody(CheckRequest), async (c) => {
    const context = { ...c.var, env: c.env };
    const check = c.req.valid("json");
    return c.json(await awaitRun(context, await startCheck(context, check), check.waitSeconds));
  })
  .post("/api/checks/:id/handover", requireToken("runner"), jsonBody(Handover), async (c) =>
    c.json(await handOverCheck({ ...c.var, env: c.env }, c.req.param("id"), c.req.valid("json").reason)),
  );
