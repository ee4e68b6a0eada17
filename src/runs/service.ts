import { Buffer } from "node:buffer";
import { type Actor, commitWithAudit } from "../auth/audit.ts";
import { currentSigningKey } from "../auth/keys.ts";
import { hasModelJudge } from "../dogfood/model-judge.ts";
import { knownTerm } from "../dogfood/terms.ts";
import { relevantLearnings } from "../learnings/store.ts";
import { countedRisks } from "../patterns/risks.ts";
import { mac } from "../platform/crypto.ts";
import { Problem } from "../platform/errors.ts";
import { clip } from "../platform/text.ts";
import type { Env } from "../platform/worker/env.ts";
import { uniqueNow } from "../platform/worker/paging.ts";
import type { ToolContext } from "../platform/worker/tool.ts";
import { loggedOrigin } from "../protocol/calls/record.ts";
import { type CheckRequest, MOST_INPUT_BYTES, RunRequest } from "../protocol/request.ts";
import type { RunView } from "../protocol/view.ts";
import { splitCommands } from "./machine/stages.ts";
import type { EventOf, Placement, Run, RunEvent, Start } from "./machine/state.ts";
import { noRunner, outdatedRunner } from "./next.ts";
import { checkoutObject, runObject, unwrap } from "./objects.ts";
import { dedicatedPlacement, place, type Refusal } from "./placement.ts";
import { precedentsOf } from "./precedents.ts";
import { STANDING } from "./queue.ts";
import type { Watch } from "./run-object.ts";
import { withoutSecrets } from "./secrets.ts";
import { waitsOf } from "./waits.ts";

/** What tools, routes and pages do with runs. */

export type RunContext = Actor & { env: Env } & Pick<ToolContext, "progress" | "signal">;

/** How long a runner may be offline, as in a restart, before a waiting caller is told. Also the progress interval. */
const RUNNER_GRACE_MS = 5000;

function checkSize(input: unknown): void {
  if (Buffer.byteLength(JSON.stringify(input)) <= MOST_INPUT_BYTES) return;
  throw new Problem(
    "too_large",
    `A call to a run is limited to ${MOST_INPUT_BYTES / 1024} KiB. Put long input in a file.`,
  );
}

async function recall(context: RunContext, { goal, research }: RunRequest): Promise<Run["recalled"]> {
  const task = `${goal} ${research?.target ?? ""}`;
  const [learnings, risks] = await Promise.all([relevantLearnings(context, task, 5), countedRisks(context, task)]);
  return {
    learnings: learnings.map(({ content }) => clip(content, 500)),
    risks: risks.slice(0, 3).map(({ risk, evidence }) => `${risk}. ${evidence}`),
  };
}

/** Derives a run's id from its idempotency key and the instance's secret, so that two instances never share an id. */
export const runIdFor = ({ env, workspace }: RunContext, idempotencyKey: string) =>
  `run_${mac(env.WAYBILL_SECRET, "run id", workspace, idempotencyKey).slice(0, 16)}`;

async function launch(
  context: RunContext,
  asked: Pick<Start, "id" | "idempotencyKey" | "request" | "callSession" | "origin" | "fresh">,
  placing: Promise<Placement | Refusal>,
): Promise<string> {
  const { env, workspace, caller } = context;
  const [placement, key, recalled] = await Promise.all([
    placing.then(async (found) =>
      "refusal" in found ? found : { ...found, precedents: await precedentsOf(context, found) },
    ),
    currentSigningKey(env, context),
    recall(context, asked.request),
  ]);
  const grant = { id: caller.id, name: caller.name };
  const own = { request: withoutSecrets(env, asked.id, asked.request), createdAt: uniqueNow() };
  const given = { ...asked, ...placement, ...own, workspace, grant, recalled, modelJudge: hasModelJudge(env) };
  unwrap(await runObject(env, workspace, asked.id).start(caller, given, key));
  return asked.id;
}

export async function startRun(context: ToolContext, request: RunRequest, idempotencyKey: string): Promise<string> {
  checkSize(request);
  if (request.mode !== "commands" && splitCommands(request.implementation?.commands ?? []).work.length) {
    throw new Problem("invalid", `A ${request.mode} run takes only test commands. Leave out \`mode\` to run these.`);
  }
  if (request.dogfood?.loopType) {
    request.dogfood.loopType = await knownTerm(context, "loop", "dogfood.loopType", request.dogfood.loopType);
  }
  const id = runIdFor(context, idempotencyKey);
  return launch(
    context,
    { id, idempotencyKey, request, callSession: context.agentSession, origin: context.origin },
    place(context, id, request),
  );
}

/** Starts a `waybill check` run. A runner's token may start only this: a goal alone, on a runner dedicated to it. */
export function startCheck(
  context: RunContext,
  { key, fresh, origin, waitSeconds: _, ...asked }: CheckRequest,
): Promise<string> {
  const id = runIdFor(context, key);
  const request = RunRequest.parse(asked);
  const refusal = `No runner is connected for this check in checkout "${asked.checkout}". Run \`waybill check\` again.`;
  const placing = dedicatedPlacement(context, id, request).then((found) => found ?? { refusal });
  return launch(
    context,
    { id, idempotencyKey: key, request, callSession: null, fresh, origin: origin && loggedOrigin(origin) },
    placing,
  );
}

/** Sends a caller's event to a run. Returns false for a repeat, which changes nothing. */
export async function decideRun(context: RunContext, runId: string, event: RunEvent): Promise<boolean> {
  const { env, workspace, caller } = context;
  checkSize(event);
  const key = await currentSigningKey(env, context);
  return unwrap(await runObject(env, workspace, runId).decide(caller, withoutSecrets(env, runId, event), key));
}

/** Hands a check over to a person. D1 is written first, so that no later run relies on its earlier verdict. */
export async function handOverCheck(context: RunContext, runId: string, reason: string) {
  await decideRun(context, runId, { type: "handedOver", reason });
  await runObject(context.env, context.workspace, runId).publish();
  return awaitRun(context, runId, 0);
}

type DecisionDetails<Type extends "accepted" | "rejected"> = Omit<EventOf<Type>, "type" | "by">;

/** Records a person's acceptance or rejection. It reaches D1 before the reply, since the next run may depend on it. */
async function recordDecision(
  context: RunContext,
  runId: string,
  action: string,
  event: EventOf<"accepted" | "rejected">,
) {
  const subject = event.tree ? `${runId} at tree ${event.tree}` : runId;
  if (await decideRun(context, runId, event)) await commitWithAudit(context, action, subject);
  await runObject(context.env, context.workspace, runId).publish();
  return awaitRun(context, runId, 0);
}

export const acceptRun = (context: RunContext, runId: string, details: DecisionDetails<"accepted">) =>
  recordDecision(context, runId, "run.accept", { ...details, type: "accepted", by: context.caller.name });

export const rejectRun = (context: RunContext, runId: string, details: DecisionDetails<"rejected">) =>
  recordDecision(context, runId, "run.reject", { ...details, type: "rejected", by: context.caller.name });

/** What to do if a run's job has no runner, or only an outdated one. Null if a runner can take it. */
async function obstacleTo({ env, workspace }: RunContext, { runId, checkout }: RunView, needsProtocol: number) {
  const online = await checkoutObject(env, workspace, checkout as string).runners();
  const runners = online.filter(({ seat }) => seat === runId || seat === STANDING);
  if (runners.length === 0) return noRunner(checkout);
  return runners.some(({ protocol }) => protocol >= needsProtocol) ? null : outdatedRunner(checkout);
}

/** Waits until the run ends or needs somebody, for at most `waitSeconds`, and returns its view. */
export async function awaitRun(
  context: RunContext,
  runId: string,
  waitSeconds: number,
  commands: Pick<Watch, "commandOffset" | "allCommands"> = {},
): Promise<RunView> {
  const { env, workspace, caller, progress } = context;
  const deadline = Date.now() + waitSeconds * 1000;
  let after = progress ? 0 : undefined;
  let changedAt = Date.now();
  for (;;) {
    const waitMs = Math.min(deadline - Date.now(), RUNNER_GRACE_MS);
    const { view, version, needsProtocol } = unwrap(
      await runObject(env, workspace, runId).watch(caller, { waitMs, after, ...commands }),
    );
    if (view.status !== "running" || context.signal?.aborted) return view;
    const now = Date.now();
    if (needsProtocol && (now >= deadline || now - changedAt >= RUNNER_GRACE_MS - 100)) {
      changedAt = now;
      const next = await obstacleTo(context, view, needsProtocol);
      if (next) return { ...view, status: "waiting", waitingFor: "runner", summary: next.instruction, next };
    }
    if (now >= deadline) return needsProtocol ? { ...view, ...(await waitsOf(context, [view])).get(runId) } : view;
    if (progress) {
      after = version;
      await progress(view.summary);
    }
  }
}

export async function receiptsOf({ env, workspace, caller }: RunContext, runId: string) {
  return unwrap(await runObject(env, workspace, runId).receipts(caller));
}

export async function reviewOf({ env, workspace, caller }: RunContext, runId: string) {
  return unwrap(await runObject(env, workspace, runId).review(caller));
}

export async function outputsOf({ env, workspace, caller }: RunContext, runId: string, commandId?: string) {
  return unwrap(await runObject(env, workspace, runId).outputs(caller, commandId));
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
