import { Buffer } from "node:buffer";
import { type Actor, administer } from "../auth/audit.ts";
import { currentSigningKey } from "../auth/keys.ts";
import { hasModelJudge } from "../dogfood/model-judge.ts";
import { knownTerm } from "../dogfood/terms.ts";
import { relevantLearnings } from "../learnings/store.ts";
import { countedRisks } from "../patterns/risks.ts";
import { forgetCached } from "../platform/cache.ts";
import { mayUseCheckout } from "../platform/caller.ts";
import { mac } from "../platform/crypto.ts";
import type { Env } from "../platform/env.ts";
import { Problem } from "../platform/errors.ts";
import { clip } from "../platform/text.ts";
import type { ToolContext } from "../platform/tool.ts";
import { MOST_INPUT_BYTES, type RunRequest } from "../protocol/request.ts";
import type { RunView } from "../protocol/view.ts";
import { checkoutsOf } from "./list.ts";
import { splitCommands } from "./machine/stages.ts";
import type { Run, RunEvent } from "./machine/state.ts";
import { noRunner } from "./next.ts";
import { checkoutObject, runObject, unwrap } from "./objects.ts";

/** What tools, routes and pages do with runs. */

export type RunContext = Actor & { env: Env } & Pick<ToolContext, "progress">;

/** How long a runner may be away, as during a restart, before a waiting caller is told. Also the pace of progress. */
const RUNNER_GRACE_MS = 5000;

function checkSize(input: unknown): void {
  if (Buffer.byteLength(JSON.stringify(input)) <= MOST_INPUT_BYTES) return;
  throw new Problem(
    "too_large",
    `A call to a run is limited to ${MOST_INPUT_BYTES / 1024} KiB. Put long input in a file.`,
  );
}

async function chooseCheckout(context: RunContext, named: string | undefined) {
  let known = await checkoutsOf(context, context.caller);
  if (named && !known.includes(named)) {
    forgetCached();
    known = await checkoutsOf(context, context.caller);
  }
  const choices = `Pass \`checkout\` as one of: ${known.join(", ")}.`;
  if (named === undefined)
    return known.length > 1 ? { refusal: `There are several checkouts. ${choices}` } : (known[0] ?? null);
  if (known.includes(named) || (known.length === 0 && mayUseCheckout(context.caller, named))) return named;
  return { refusal: `This token has no checkout named "${named}". ${known.length ? choices : ""}`.trim() };
}

async function recall(context: RunContext, { goal, research }: RunRequest): Promise<Run["recalled"]> {
  const task = `${goal} ${research?.target ?? ""}`;
  const [learnings, risks] = await Promise.all([relevantLearnings(context, task, 5), countedRisks(context, task)]);
  return {
    learnings: learnings.map(({ content }) => clip(content, 500)),
    risks: risks.slice(0, 3).map(({ risk, evidence }) => `${risk}. ${evidence}`),
  };
}

export async function startRun(context: ToolContext, request: RunRequest, idempotencyKey: string): Promise<string> {
  const { env, workspace, caller } = context;
  checkSize(request);
  if (request.mode !== "commands" && splitCommands(request.implementation?.commands ?? []).work.length) {
    throw new Problem("invalid", `A ${request.mode} run takes only test commands. Leave out \`mode\` to run these.`);
  }
  // Keyed by the instance's secret, so that two laptops that use one key do not make one run id.
  const id = `run_${mac(env.WAYBILL_SECRET, "run id", workspace, idempotencyKey).slice(0, 16)}`;
  if (request.dogfood?.loopType) {
    request.dogfood.loopType = await knownTerm(context, "loop", "dogfood.loopType", request.dogfood.loopType);
  }
  const [checkout, key, recalled] = await Promise.all([
    chooseCheckout(context, request.checkout),
    currentSigningKey(env, context),
    recall(context, request),
  ]);
  const given = {
    id,
    workspace,
    grant: { id: caller.id, name: caller.name },
    callSession: context.session,
    idempotencyKey,
    request,
    recalled,
    modelJudge: hasModelJudge(env),
  };
  unwrap(await runObject(env, workspace, id).start(caller, given, checkout, key));
  return id;
}

export async function decideRun(context: RunContext, runId: string, event: RunEvent): Promise<void> {
  const { env, workspace, caller } = context;
  checkSize(event);
  unwrap(await runObject(env, workspace, runId).decide(caller, event, await currentSigningKey(env, context)));
}

export async function acceptRun(context: RunContext, runId: string, tree: string, reason?: string): Promise<void> {
  await decideRun(context, runId, { type: "accepted", by: context.caller.name, tree, reason });
  await administer(context, "run.accept", `${runId} at tree ${tree}`);
}

/** The run once it ends or needs somebody, or as it is after `waitSeconds`. */
export async function awaitRun(
  context: RunContext,
  runId: string,
  waitSeconds: number,
  commandOffset = 0,
): Promise<RunView> {
  const { env, workspace, caller, progress } = context;
  const deadline = Date.now() + waitSeconds * 1000;
  let after = progress ? 0 : undefined;
  let changedAt = Date.now();
  for (;;) {
    const waitMs = Math.min(deadline - Date.now(), RUNNER_GRACE_MS);
    const { view, version, needsRunner } = unwrap(
      await runObject(env, workspace, runId).watch(caller, { waitMs, after, commandOffset }),
    );
    if (view.status !== "running") return view;
    const now = Date.now();
    if (needsRunner && (now >= deadline || now - changedAt >= RUNNER_GRACE_MS - 100)) {
      changedAt = now;
      if (!(await checkoutObject(env, workspace, view.checkout as string).online())) {
        const next = noRunner(view.checkout);
        return { ...view, status: "waiting", summary: next.instruction, next };
      }
    }
    if (now >= deadline) return view;
    if (progress) {
      after = version;
      await progress(view.summary);
    }
  }
}

export async function receiptsOf({ env, workspace, caller }: RunContext, runId: string) {
  return unwrap(await runObject(env, workspace, runId).receipts(caller));
}

export async function outputOf(
  context: RunContext,
  runId: string,
  cursor: number,
  commandId?: string,
  waitSeconds = 0,
) {
  const { env, workspace, caller } = context;
  return unwrap(await runObject(env, workspace, runId).output(caller, cursor, commandId, waitSeconds * 1000));
}
