import type { CallTool } from "../../local/mcp.ts";
import type { RetryOptions } from "../../local/retry.ts";
import { oneLine } from "../../platform/text.ts";
import type { OutputPage, RunView } from "../../protocol/view.ts";
import { print, warn } from "../terminal.ts";
import { describeStep } from "./describe.ts";

/** How a command that watches a run retries: long enough for the server to restart. */
export const THROUGH_A_RESTART: RetryOptions = {
  forMs: 60_000,
  whileUnreachable: true,
  onFirstRetry: ({ message }) => warn(`${message} Trying again for a minute.`),
};

/** Prints output under the name of the command it came from. */
export function outputPrinter(): (chunk: OutputPage["chunks"][number]) => void {
  let current = "";
  return ({ commandId, label, attempt, text }) => {
    if (commandId !== current)
      print(`  ┌ ${oneLine(label)}${attempt && attempt > 1 ? `, attempt ${attempt}` : ""} [${commandId}]`);
    current = commandId;
    print(text.replace(/\n$/, "").replace(/^/gm, "  │ "));
  };
}

/** Reads on from `cursor` until no more is stored, and gives the last page. */
export async function readOutput(
  call: CallTool,
  query: { runId: string; cursor: number; commandId?: string; waitSeconds?: number },
  onChunk: (chunk: OutputPage["chunks"][number]) => void,
): Promise<OutputPage> {
  for (let { cursor } = query; ; ) {
    const page = await call("get_delivery_run_output", { ...query, cursor });
    page.chunks.forEach(onChunk);
    if (!page.more) return page;
    cursor = page.cursor;
  }
}

/** Waits until the run ends or needs somebody, showing stages and output as they come unless `quiet`. */
export async function follow(
  call: CallTool,
  first: RunView,
  { quiet, cursor = 0 }: { quiet?: boolean; cursor?: number },
) {
  const { runId } = first;
  const get = (waitSeconds: number) => call("get_self_directed_delivery_run", { runId, waitSeconds });
  const shown = new Set(first.steps.filter(({ attempt }) => attempt < first.attempt).map(({ stepId }) => stepId));
  const printOutput = outputPrinter();
  for (let run = first; ; ) {
    if (run.next?.party === "runner") run = await get(6);
    if (!quiet) {
      for (const step of run.steps) {
        // Print a stage while it is running too, since its commands may be silent for minutes.
        const line = step.status === "running" ? `${step.stepId} running` : step.stepId;
        if (shown.has(line)) continue;
        shown.add(line);
        print(describeStep(step));
      }
    }
    if (run.status !== "running") return run;
    if (!quiet) ({ cursor } = await readOutput(call, { runId, cursor, waitSeconds: 5 }, printOutput));
    run = await get(quiet ? 20 : 0);
    if (!quiet && run.status !== "running") await readOutput(call, { runId, cursor }, printOutput);
  }
}
