import { z } from "zod";
import { newId } from "../platform/crypto.ts";
import { Problem } from "../platform/errors.ts";
import { line, name, pageSize } from "../platform/limits.ts";
import { toProblem } from "../platform/worker/faults.ts";
import { defineTool } from "../platform/worker/tool.ts";
import { Commands, RunRequest } from "../protocol/request.ts";
import { OutputPage, RunListing, RunView, STATUSES } from "../protocol/view.ts";
import { AgentAccount } from "../protocol/work.ts";
import { listRuns } from "./list.ts";
import { awaitRun, decideRun, outputOf, startRun } from "./service.ts";

const runId = name;
const waitSeconds = (usual: number) => z.number().min(0).max(600).default(usual);
const attempt = z.int().min(1).optional().describe("From `next`; makes a retry safe");

export const runTools = [
  defineTool({
    name: "run_self_directed_delivery_loop",
    description:
      "Deliver a change in the user's repository and prove it: research, plan, implement, dogfood, verify, judge, " +
      "learn. With a goal alone it checks the work already there. Only verification.verified means done; follow " +
      "`next`. The same idempotencyKey reattaches.",
    risk: "Execute",
    followUps: [
      "get_self_directed_delivery_run",
      "submit_delivery_stage",
      "resume_delivery_run",
      "cancel_delivery_run",
    ],
    input: RunRequest.extend({ idempotencyKey: name.optional(), waitSeconds: waitSeconds(40) }),
    output: RunView,
    async handler({ idempotencyKey = newId("key"), waitSeconds, ...request }, context) {
      const runId = await startRun(context, request, idempotencyKey);
      // The run is stored, so a failure from here on must not send the caller off to start a second one.
      return awaitRun(context, runId, waitSeconds).catch((error) => {
        const reattach = `${runId} was started and goes on: call again with idempotencyKey "${idempotencyKey}".`;
        throw new Problem("unavailable", `${reattach} ${toProblem(error).message}`);
      });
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
    input: z.object({ limit: pageSize(20), status: z.enum(STATUSES).optional(), before: z.int().min(0).optional() }),
    output: z.object({ count: z.number(), runs: z.array(RunListing) }),
    async handler(input, context) {
      const runs = await listRuns(context, input);
      return { count: runs.length, runs };
    },
  }),
  defineTool({
    name: "submit_delivery_stage",
    description: "Answer the stage that a guided run's `next` asks for.",
    risk: "Write",
    input: z.object({
      runId,
      stage: z.enum(["research", "plan", "implement"]),
      attempt,
      ...AgentAccount.shape,
      waitSeconds: waitSeconds(40),
    }),
    output: RunView,
    async handler({ runId, stage, attempt, waitSeconds, ...account }, context) {
      await decideRun(context, runId, { type: "submitted", by: context.caller.name, stage, attempt, account });
      return awaitRun(context, runId, waitSeconds);
    },
  }),
  defineTool({
    name: "resume_delivery_run",
    description: "Start another attempt of a stopped run, with new commands or from where it stopped.",
    risk: "Execute",
    input: z.object({ runId, commands: Commands.optional(), attempt, waitSeconds: waitSeconds(40) }),
    output: RunView,
    async handler({ runId, commands, attempt, waitSeconds }, context) {
      await decideRun(context, runId, { type: "resumed", by: context.caller.name, attempt, commands });
      return awaitRun(context, runId, waitSeconds);
    },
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
