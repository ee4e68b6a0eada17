import { succeeded } from "../../protocol/evidence.ts";
import { allPassed, checkPassed } from "../../verdict/passes.ts";
import { isNamed, sortFailures, type TestCase } from "../reports/cases.ts";
import type { ProbeContext } from "./context.ts";
import { casesOf, type ObservedPass, type PassOptions, runPass, summarize } from "./pass.ts";

interface Context {
  baseline: ObservedPass;
  /** The names, as written in the code, of the base's tests that the tree edits. Null if no test file differs. */
  edited(): Promise<string[] | null>;
}

/** Whether a pass failed only in tests that the change did not edit. */
async function mayBeFlaky(ctx: ProbeContext, pass: ObservedPass, { baseline, edited }: Context): Promise<boolean> {
  const summary = summarize(ctx, pass, "delivered", baseline);
  if (allPassed(summary) || (pass.setup && !succeeded(pass.setup))) return false;
  const names = await edited();
  return summary.checks.every((check) => {
    if (checkPassed(check)) return true;
    const [cases, before] = [casesOf(pass, check.label), casesOf(baseline, check.label)];
    if (!cases || check.outcome !== "exited" || check.failures?.old.count) return false;
    const failed = new Set(sortFailures(cases, before, ctx.config.knownFailures ?? []).new);
    const existed = new Set(before?.map(({ id }) => id));
    const untouched = (test: TestCase) => !names || (existed.has(test.id) && !isNamed(test, names));
    return failed.size > 0 && cases.every((test) => !failed.has(test.id) || (!test.placeholder && untouched(test)));
  });
}

/**
 * Runs a pass, and a second in clean scratch if the failures may be flaky. All of it is run again, since a test that
 * the change pollutes would pass alone.
 */
export async function runWithRetry(ctx: ProbeContext, options: PassOptions, context: Context): Promise<ObservedPass[]> {
  const first = await runPass(ctx, options);
  if (!(await mayBeFlaky(ctx, first, context))) return [first];
  const title = [options.title, "second try"].filter(Boolean).join(", ");
  return [first, await runPass(ctx, { ...options, key: `${options.key}~2`, title })];
}
