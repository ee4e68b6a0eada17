import { clipMiddle } from "../../platform/text.ts";
import { type DogfoodResult, succeeded } from "../../protocol/evidence.ts";
import type { ProbeContext } from "./context.ts";

/** Runs the repository's `dogfood` command on a tree, to try it as a user would. */
export function dogfood(ctx: ProbeContext, tree: string): Promise<DogfoodResult> {
  const { execution, config, pinned } = ctx;
  return execution.journal.once("dogfood result", async () => {
    const scratch = await ctx.scratch();
    const setup = await scratch.prepare("dogfood", pinned, tree);
    if (setup && !succeeded(setup)) return { tree, command: setup, output: setup.excerpt ?? "" };
    const spec = { label: "dogfood", command: config.dogfood as string, timeoutMs: config.timeoutMs };
    const command = await scratch.run("dogfood", spec);
    return { tree, command, output: clipMiddle(execution.outputOf("dogfood"), 8000) };
  });
}
