import type { Command } from "commander";
import { admin } from "../../local/admin.ts";
import { confirmAsPerson, toolsAs } from "../../local/discover.ts";
import { Problem } from "../../platform/errors.ts";
import { oneLine } from "../../platform/text.ts";
import { describeOutcome } from "../runs/describe.ts";
import { describeReview } from "../runs/review.ts";
import { show, warn } from "../terminal.ts";

/** The commands `accept` and `reject`, which only a person may use. */

const runNamed = async (runId: string) => (await toolsAs("admin"))("get_self_directed_delivery_run", { runId });

export function addDecisions(program: Command): void {
  program
    .command("accept <run>")
    .description(
      "as a person, accept a run that needs attention, or that fails only as its base does; it stays unverified",
    )
    .option("--reason <TEXT>")
    .option("--json")
    .action(async (runId: string, options) => {
      const { tree, causes } = (await runNamed(runId)).verification;
      if (!tree || causes.length === 0) throw new Problem("conflict", "This run has nothing that could be accepted.");
      warn(
        [await describeReview(runId), ...causes.map(({ message }) => oneLine(message))].filter(Boolean).join("\n\n"),
      );
      await confirmAsPerson(`Accept tree ${tree.slice(0, 12)} in spite of this?`);
      const json = { tree, reason: options.reason };
      show(
        options,
        await admin((api) => api.runs[":id"].accept.$post, { param: { id: runId }, json }),
        describeOutcome,
      );
    });

  program
    .command("reject <run>")
    .description("as a person, reject a run that waits for a decision; it ends as failed")
    .option("--reason <TEXT>")
    .option("--json")
    .action(async (runId: string, options) => {
      const { summary, attempt, verification } = await runNamed(runId);
      warn(summary);
      await confirmAsPerson(`Reject ${runId}?`);
      const json = { tree: verification.tree, attempt, reason: options.reason };
      show(
        options,
        await admin((api) => api.runs[":id"].reject.$post, { param: { id: runId }, json }),
        describeOutcome,
      );
    });
}
