import { subtract } from "../../platform/collections.ts";
import type { JobOf } from "../../protocol/jobs.ts";
import { keepTree } from "../git/store.ts";
import { type Change, changesBetween } from "../git/trees.ts";
import { atTheBase, baselineOf } from "../probes/baseline.ts";
import type { ProbeContext } from "../probes/context.ts";
import { compareTestCode, type Edits, type TreeChange } from "../protection/index.ts";
import { inlineTestsOf } from "../protection/outline.ts";
import { isNamed, type TestCase } from "../reports/cases.ts";
import type { ChangedCode } from "./changed-code.ts";
import { STARTS_PROCESSES } from "./coverage.ts";
import { MutantCache } from "./mutant-cache.ts";
import { MutantRunner } from "./mutant-runner.ts";
import type { MutationSite } from "./mutants.ts";
import { nearestTests, testTexts } from "./nearest.ts";
import { isDocument } from "./product.ts";
import { reverse, reversedTree } from "./reversal.ts";
import { onlyAddsFunctions } from "./sites.ts";
import { Budget, suitesFor } from "./suites.ts";
import { trialOf } from "./trial.ts";

/** The part of a proof that runs tests: first without the change, then on its mutants. */

/** The delivered tests that are new or edited or did not pass at the base. */
async function freshTests(change: TreeChange, baseTests: Edits, delivered: TestCase[], atBase: TestCase[]) {
  const { added, edited } = baseTests.size > 0 ? await compareTestCode(change) : { added: [], edited: [] };
  const passing = atBase.filter(({ status }) => status === "passed");
  const [ids, names] = [new Set(passing.map(({ id }) => id)), new Set(passing.map(({ name }) => name))];
  const written = [...edited, ...added.map(({ name }) => name)];
  // A check without per-test results is one test, which any edit to the tests edits.
  const isEditedCheck = ({ id }: TestCase) =>
    baseTests.size > 0 && change.config.checks.some(({ name }) => name === id);
  const isNew = (test: TestCase) =>
    !ids.has(test.id) && (!names.has(test.name) || atBase.some(({ id }) => id === test.id));
  const fresh = delivered.filter(
    (test) =>
      isNew(test) || isNamed(test, written) || isEditedCheck(test) || (test.placeholder && baseTests.has(test.id)),
  );
  return new Set(fresh.map(({ id }) => id));
}

interface Reading {
  change: TreeChange;
  changes: Change[];
  baseTests: Edits;
  product: string[];
  code: ChangedCode;
  sites: MutationSite[];
}

/** What a mutant's status depends on besides the parsed files: the base, the tests, other files and the machine. */
async function cacheContextOf(ctx: ProbeContext, reversed: string, { changes, baseTests, code }: Reading) {
  const { repository, pinned, config } = ctx;
  const unparsed = new Set(
    subtract(
      code.paths,
      code.files.map(({ path }) => path),
      String,
    ),
  );
  const others = [
    ...(await changesBetween(repository.git, pinned.baseTree, reversed)).filter(
      ({ path }) => !isDocument(path) || baseTests.has(path),
    ),
    ...changes.filter(({ path }) => unparsed.has(path)),
  ];
  const inline = await Promise.all(code.files.map(({ path, after }) => inlineTestsOf(path, after.source)));
  const files = others.map(({ path, after }) => [path, after]);
  return [pinned.baseTree, config, await ctx.environmentDigests(), files, inline.flat()];
}

export async function measure(ctx: ProbeContext, job: JobOf<"prove">, reading: Reading) {
  const { change, changes, baseTests, product, code, sites } = reading;
  const { repository, config, execution } = ctx;
  const { tree } = job;
  const { pass: baseline } = await baselineOf(ctx, atTheBase(ctx));
  const { pass: delivered } = await baselineOf(ctx, { key: "change", tree });
  const [before, now] = [trialOf(baseline, config.checks), trialOf(delivered, config.checks)];
  const reliable = new Set([...now.passed].filter((id) => !job.flaky.includes(ctx.mask(id, 300))));
  const budget = new Budget(ctx, delivered);
  if (reliable.size === 0) return { problem: "No check ran a test that passes reliably." };

  const tests = await testTexts(change);
  const near = nearestTests(change, code, tests);
  const suites = await suitesFor({ ctx, budget, delivered, reliable }, [...near, ...code.paths]);
  const reversed = await reversedTree(ctx, tree, change, changes, product);
  keepTree(repository, execution.jobId, reversed);
  const fresh = await freshTests(
    change,
    baseTests,
    now.cases.filter(({ id }) => reliable.has(id)),
    before.cases,
  );
  const onlyNearChanged = [...baseTests.keys()].every((path) => near.includes(path) || isDocument(path));
  const hasInline = code.paths.some((path) => baseTests.get(path) instanceof Buffer);
  const onlyAdds = code.paths.length === code.files.length && onlyAddsFunctions(sites, code.files);
  // If no test changed, the baseline has already shown how the tests do without the change.
  const reversal =
    baseTests.size === 0 && fresh.size === 0
      ? { failing: [], unbuilt: [], isWide: false }
      : await reverse(suites, { tree: reversed, fresh, hasInline, onlyNearChanged, onlyAdds });
  if (!reversal) return { budgetMs: budget.totalMs, outOfTime: true };
  const { failing, unbuilt } = reversal;

  const runner = new MutantRunner({
    ctx,
    tree,
    changes,
    // Skip the near suite if it lacks the tests that count only once they kill a mutant.
    suites: reversal.failing.length === 0 && reversal.isWide ? suites.filter(({ reach }) => reach !== "near") : suites,
    reliable,
    reversal,
    cache: new MutantCache(ctx, code.files, await cacheContextOf(ctx, reversed, reading)),
    reuses: !job.fresh,
    trustsCoverage: ![...tests.values()].some((text) => STARTS_PROCESSES.test(text)),
  });
  const { results, outOfTime } = await runner.run(sites);
  return {
    reversal: {
      failing: ctx.sample([...failing, ...runner.credited]),
      unbuilt: unbuilt.length - runner.credited.size,
    },
    mutants: results,
    budgetMs: budget.totalMs,
    outOfTime,
  };
}
