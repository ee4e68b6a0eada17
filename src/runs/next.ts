import { clip, oneLine } from "../platform/text.ts";
import type { Next } from "../protocol/view.ts";
import { deliveredChecks } from "../verdict/passes.ts";
import { configAdvice } from "../verdict/rules/base.ts";
import { briefOf } from "./machine/brief.ts";
import { proofIn, shortfallOf } from "./machine/proving.ts";
import { branchOf, type CallerStage, pathOf, type Run } from "./machine/state.ts";

const ASKS: Record<CallerStage, string> = {
  research: "Study the code that the goal touches, and change nothing yet. Submit `findings` (it may be empty).",
  plan:
    "Submit `steps` and acceptance `criteria`. A criterion with a `command` is run in verify; " +
    "one without stays a claim.",
  implement:
    "Make the change in the checkout's working tree; it need not be committed. " +
    "Then submit a `summary`, and the project's checks are run on it.",
};

export const noRunner = (checkout: string | null): Next => ({
  party: "runner",
  instruction:
    `No runner is connected${checkout ? ` for checkout "${checkout}"` : ""}. Start one in the repository with ` +
    "`waybill runner` (or `waybill up`, which includes one). The run then goes on by itself. `waybill resume` brings its own.",
});

export const outdatedRunner = (checkout: string | null): Next => ({
  party: "runner",
  instruction:
    `This run needs a newer runner than the one connected for checkout "${checkout}". Upgrade waybill there and ` +
    "restart it. The run then goes on by itself.",
});

/** Who has to act for the run to go on, and how. */
export function nextOf(run: Run): Next | null {
  const { id: runId, task, attempt, status } = run;
  const resume = { tool: "resume_delivery_run", arguments: { runId, attempt } };
  if (task?.kind === "checkout") return noRunner(null);
  if (task?.kind === "caller") {
    const allowed = run.research?.allowAny ? "any" : run.research?.pinned.config.allow.join(", ") || "none";
    const ask = ASKS[task.stage] + (task.stage === "plan" ? ` Allowed commands: ${allowed}.` : "");
    return {
      party: "caller",
      instruction: `${ask} Answer with submit_delivery_stage.\n\n${briefOf(run)}`,
      tool: "submit_delivery_stage",
      arguments: { runId, stage: task.stage, attempt },
    };
  }
  if (task?.kind === "pause") {
    const when = new Date(task.until).toISOString();
    const instruction = `The agent could not work: ${task.reason.replace(/\.?$/, ".")} It is tried again at ${when}; resume to try now.`;
    return { party: "server", instruction, ...resume };
  }
  if (task) {
    const instruction = "The run goes on by itself. Ask again to wait for it.";
    return {
      party: "server",
      instruction,
      tool: "get_self_directed_delivery_run",
      arguments: { runId, waitSeconds: 40 },
    };
  }
  if (status === "needs_attention") {
    const instruction = run.verdict?.causes.length
      ? `Deal with the cause and resume. If the change is meant, tell a person: only they can \`waybill accept ${runId}\`.`
      : "Have a person look at the cause, then resume.";
    return { party: "person", instruction, ...resume };
  }
  if (status !== "failed") return null;
  const failure = run.failures.at(-1);
  const how = run.request.mode === "commands" ? ", with `commands` if there are any to run" : "";
  const detail = failure?.attempt === attempt && failure.detail ? `\n\n${failure.detail}` : "";
  const what = shortfallOf(run) ? "no test can show it" : "the base's failures may stay";
  const orAccept = run.verdict?.causes.length
    ? ` If ${what}, tell a person: only they can \`waybill accept ${runId}\`.`
    : "";
  return { party: "caller", instruction: `Fix the cause, then resume${how}.${orAccept}${detail}`, ...resume };
}

export function summaryOf(run: Run): string {
  const { verdict, status, stage, steps, task, acceptedBy } = run;
  if (task?.kind === "pause") return "Paused: the agent could not work.";
  if (!verdict) return `${status === "waiting" ? "Waiting" : "Running"} in ${stage}. ${steps.at(-1)?.summary}`;
  const completed = verdict.verified ? "Verified. " : acceptedBy ? "" : "Completed, but not verified. ";
  const opening = { completed, needs_attention: "Needs attention. ", failed: "Failed: ", cancelled: "" };
  const headline = verdict.headline ? `${verdict.headline} ` : opening[verdict.status];
  const path = pathOf(run);
  return headline + clip(oneLine(verdict.reasons.join(" ")), 580) + (path ? ` Folder: ${path}` : "");
}

export function recommendationsOf(run: Run): string[] {
  const { verdict, research, work, id } = run;
  if (!verdict) return [];
  const [branch, level] = [branchOf(run), proofIn(run)?.level];
  const doubted = level === "suspect" || level === "untested";
  const failedBefore = deliveredChecks(work.verification).filter(
    (check) => check.tests?.failed && check.againstBaseline?.broken.count === 0,
  );
  return [
    ...(branch && work.tree ? [`Review branch ${branch}.`] : []),
    ...(level === "suspect" ? ["Read the suspect lines before anyone relies on this change."] : []),
    ...(level === "untested" ? ["Add a test that fails without this change."] : []),
    ...(verdict.verified && work.verification?.changed.count && !work.verification.superseded && !doubted
      ? [`${branch ? "Merge it" : "Commit this tree"} as it is; \`waybill receipts ${id}\` prints its receipts.`]
      : []),
    ...(research && research.pinned.configSource !== "base"
      ? [
          `${verdict.verified ? "The merge gate needs a committed configuration. " : ""}${configAdvice(research.pinned)}`,
        ]
      : []),
    ...failedBefore.map(
      ({ label }) => `The tests that fail in "${label}" are new, or did not pass at the base either.`,
    ),
  ];
}
