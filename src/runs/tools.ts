import { z } from "zod";
import { resolveFilter } from "../calls/facets.ts";
import { newId } from "../platform/crypto.ts";
import { Problem } from "../platform/errors.ts";
import { line, name, pageSize } from "../platform/limits.ts";
import { toProblem } from "../platform/worker/faults.ts";
import { pageByTime, uniqueNow } from "../platform/worker/paging.ts";
import { defineTool, type ToolContext } from "../platform/worker/tool.ts";
import { RunGroups, Slice } from "../protocol/reports/breakdown.ts";
import { Commands, RunRequest } from "../protocol/request.ts";
import { OutputPage, RunListing, RunView, STATUSES } from "../protocol/view.ts";
import { AgentAccount } from "../protocol/work.ts";
import { groupRuns, listRuns } from "./list.ts";
import type { RunEvent } from "./machine/state.ts";
import { runObject, unwrap } from "./objects.ts";
import { asRepeat, joiningRepeats } from "./repeats.ts";
import { awaitRun, decideRun, outputOf, startRun } from "./service.ts";

const runId = name;
const waitSeconds = (usual: number) => z.number().min(0).max(600).default(usual);
const attempt = z.int().min(1).optional().describe("From `next`; makes a retry safe");

/** Whether a run only checks the folder. Doing that twice is harmless, and joining could give a verdict on older work. */
const onlyChecks = ({ mode, implementation, plan, dogfood }: RunRequest) =>
  mode === "commands" && !implementation?.commands.length && !plan?.criteria.length && !dogfood?.toolName;

/** Sends an event to one attempt of a run, by default its current one, and waits for the run. */
async function moveRun(
  context: ToolContext,
  input: { runId: string; attempt?: number; waitSeconds: number },
  eventFor: (attempt: number) => RunEvent,
): Promise<RunView> {
  const { runId, attempt, waitSeconds } = input;
  async function move(attempt: number) {
    const hasChanged = await decideRun(context, runId, eventFor(attempt));
    const view = await awaitRun(context, runId, waitSeconds);
    return hasChanged || view.endedAt === null ? view : asRepeat(view);
  }
  if (attempt) return move(attempt);
  const current = unwrap(await runObject(context.env, context.workspace, runId).outline(context.caller)).attempt;
  return joiningRepeats(context, input, `${current}`, (key) => move(Number(key)));
}

export const runTools = [
  defineTool({
    name: "run_self_directed_delivery_loop",
    description:
      "Deliver a change in the user's repository and prove it: research, plan, implement, dogfood, verify, judge, " +
      "learn. With a goal alone it checks the work already there. Only verification.verified means done; follow " +
      "`next`. The same idempotencyKey reattaches.",
    risk: "Execute",
    waitsOnItsWork: true,
    followUps: [
      "get_self_directed_delivery_run",
      "submit_delivery_stage",
      "resume_delivery_run",
      "cancel_delivery_run",
    ],
    input: RunRequest.extend({ idempotencyKey: name.optional(), waitSeconds: waitSeconds(40) }),
    output: RunView,
    handler({ idempotencyKey, ...input }, context) {
      const { waitSeconds, ...request } = input;
      async function run(key: string) {
        const began = uniqueNow();
        const runId = await startRun(context, request, key);
        // The run is stored, so a failure from here on must not send the caller off to start a second one.
        const view = await awaitRun(context, runId, waitSeconds).catch((error) => {
          const { message, retryable } = toProblem(error);
          const reattach = `${runId} was started and goes on: call again with idempotencyKey "${key}".`;
          throw new Problem("unavailable", `${reattach} ${message}`, retryable);
        });
        return view.createdAt > began || view.endedAt === null ? view : asRepeat(view);
      }
      const key = idempotencyKey ?? newId("key");
      return idempotencyKey || onlyChecks(request) ? run(key) : joiningRepeats(context, input, key, run);
    },
  }),
  defineTool({
    name: "get_self_directed_delivery_run",
    description: "A run's state, steps and `next` action: enough to pick it up with no history. Can wait for it.",
    risk: "Read",
    input: z.object({ runId, waitSeconds: waitSeconds(0), commandOffset: z.int().min(0).default(0) }),
    output: RunView,
    handler: (input, context) =>
      awaitRun(context, input.runId, input.waitSeconds, { commandOffset: input.commandOffset }),
  }),
  defineTool({
    name: "list_self_directed_delivery_runs",
    description: "Runs, newest first. To page, pass the last createdAt as `before`.",
    risk: "Read",
    input: z.object({
      limit: pageSize(20),
      status: z.enum(STATUSES).optional(),
      before: z.int().min(0).optional(),
      ...Slice.shape,
    }),
    output: z.object({ count: z.number(), runs: z.array(RunListing), groups: RunGroups }),
    async handler(input, context) {
      const filter = { status: input.status, facets: await resolveFilter(context, input) };
      const read = (only: { limit: number }) => listRuns(context, { ...filter, before: input.before, ...only });
      const runs = await pageByTime<RunListing>(input.limit, ({ createdAt }) => createdAt, read);
      return { count: runs.length, runs, groups: await groupRuns(context, filter, input.groupBy) };
    },
  }),
  defineTool({
    name: "submit_delivery_stage",
    description: "Answer the stage that a guided run's `next` asks for.",
    risk: "Write",
    waitsOnItsWork: true,
    input: z.object({
      runId,
      stage: z.enum(["research", "plan", "implement"]),
      attempt,
      ...AgentAccount.shape,
      waitSeconds: waitSeconds(40),
    }),
    output: RunView,
    handler(input, context) {
      const { runId: _, stage, attempt: __, waitSeconds: ___, ...account } = input;
      return moveRun(context, input, (attempt) => ({
        type: "submitted",
        by: context.caller.name,
        stage,
        attempt,
        account,
      }));
    },
  }),
  defineTool({
    name: "resume_delivery_run",
    description: "Start another attempt of a stopped run, with new commands or from where it stopped.",
    risk: "Execute",
    waitsOnItsWork: true,
    input: z.object({ runId, commands: Commands.optional(), attempt, waitSeconds: waitSeconds(40) }),
    output: RunView,
    handler: (input, context) =>
      moveRun(context, input, (attempt) => ({
        type: "resumed",
        by: context.caller.name,
        attempt,
        commands: input.commands,
      })),
  }),
  defineTool({
    name: "cancel_delivery_run",
    description: "Stop a run and kill its commands.",
    risk: "Write",
    idempotent: true,
    input: z.object({ runId, reason: line.optional() }),
    output: RunView,
    async handler({ runId, reason }, context) {
      await decideRun(context, runId, { type: "cancelled", by: context.caller.name, reason });
      return awaitRun(context, runId, 0);
    },
  }),
  defineTool({
    name: "get_delivery_run_output",
    description: "A page of a run's output, or of one command's or check's by its id. Pass `cursor` back for more.",
    risk: "Read",
    input: z.object({
      runId,
      commandId: name.optional(),
      cursor: z.int().min(0).default(0),
      waitSeconds: waitSeconds(0),
    }),
    output: OutputPage,
    handler: (input, context) => outputOf(context, input.runId, input.cursor, input.commandId, input.waitSeconds),
  }),
];
