import { join } from "node:path";
import type { Check } from "../../protocol/config.ts";
import { type CheckResult, type CommandResult, type Pass, succeeded } from "../../protocol/evidence.ts";
import { compareTests, countTests, sortFailures, type TestCase } from "../reports/cases.ts";
import { markReports, readReport, readsOutput, reportMatcher } from "../reports/index.ts";
import type { Scratch } from "../scratch/index.ts";
import { cutShort } from "../toolchains/index.ts";
import { failureOutsideTests } from "../toolchains/node-runners.ts";
import type { ProbeContext } from "./context.ts";

/** The one way in which checks are run: all of them, or a choice of their tests, on one tree, in scratch. */

interface ObservedCheck
  extends CommandResult,
    Pick<CheckResult, "report" | "reportProblem" | "incomplete" | "cutShort"> {
  cases: TestCase[] | null;
  altered: string[];
  /** The most memory that its processes were seen to hold. Absent where an older release kept the pass. */
  peakBytes?: number;
}

/** A pass with every test by name. The lists can be huge, so they never leave this machine. */
export interface ObservedPass extends Pick<Pass, "tree" | "setup" | "foreignCode"> {
  checks: ObservedCheck[];
  /** Includes the time to prepare scratch. Absent in a baseline that an older release kept. */
  durationMs?: number;
}

export interface PassOptions {
  /** Names the pass in command ids and in the journal. */
  key: string;
  tree: string;
  /** Added to the names of its checks in the run's output. */
  title?: string;
  /** The checks to run in place of the configured ones. */
  checks?: Check[];
  /** Keeps the checks' output out of the run's output. */
  quiet?: boolean;
  /** The memory beyond which a check is ended, as if it had timed out. */
  mostBytes?: number;
}

async function runCheck(ctx: ProbeContext, scratch: Scratch, check: Check, options: PassOptions) {
  const { key, tree, title, quiet, mostBytes = Infinity } = options;
  const { journal } = ctx.execution;
  const { dir } = scratch;
  // The tilde keeps a check named "setup" apart from the setup command.
  const commandKey = `${key}-${check.name}${check.name === "setup" ? "~" : ""}`;
  return journal.once(`${commandKey} read`, async (): Promise<ObservedCheck> => {
    const marks = await journal.once(`${commandKey} marks`, () => markReports(dir, check));
    const outputFile = join(scratch.privateDir, `${check.name}.output`);
    let peakBytes = 0;
    const ran = await scratch.run(commandKey, {
      label: title ? `${check.name} (${title})` : check.name,
      timeoutMs: check.timeoutMs ?? ctx.config.timeoutMs,
      quiet,
      isOverMemory(bytes) {
        peakBytes = Math.max(peakBytes, bytes);
        return bytes > mostBytes;
      },
      ...(readsOutput(check)
        ? { command: `exec 2>&1\n${check.command}`, stdoutFile: outputFile }
        : { command: check.command }),
    });
    const [report, altered] = await Promise.all([readReport({ dir, check, marks, outputFile }), scratch.altered()]);
    const failed = report.cases?.filter(({ status }) => status === "failed") ?? [];
    const whatMayBeHidden = async () => {
      const unloaded = failed.find(({ placeholder }) => placeholder);
      if (unloaded) return `${ctx.mask(unloaded.id, 200)} failed as a whole, outside any test`;
      const outside = failureOutsideTests(ctx.execution.outputOf(commandKey));
      return outside ?? cutShort({ check, files: await ctx.files(tree) });
    };
    return {
      ...ran,
      ...report,
      label: check.name,
      command: check.command,
      cutShort: failed.length > 0 && !quiet ? await whatMayBeHidden() : undefined,
      altered,
      peakBytes,
    };
  });
}

async function observe(ctx: ProbeContext, options: PassOptions): Promise<ObservedPass> {
  const { execution, config, pinned } = ctx;
  const { key, tree, checks: wanted = config.checks } = options;
  const began = performance.now();
  const scratch = await ctx.scratch();
  const setup = await scratch.prepare(key, pinned, tree);
  const checks: ObservedCheck[] = [];
  const pass = () => ({ tree, setup, checks, durationMs: Math.round(performance.now() - began) });
  if (setup && !succeeded(setup)) return pass();
  // After a crash, a finished check counts only while the files that it left for the next one are still there.
  if (!scratch.resumed) execution.journal.forget((name) => name.startsWith(`${key}-`) && name !== `${key}-setup`);
  for (const check of wanted) checks.push(await runCheck(ctx, scratch, check, options));
  return { ...pass(), foreignCode: options.quiet ? undefined : await scratch.foreignCode() };
}

export function runPass(ctx: ProbeContext, options: PassOptions): Promise<ObservedPass> {
  const { execution, config } = ctx;
  return execution.journal.once(`${options.key} pass`, () =>
    config.checks.length === 0
      ? { tree: options.tree, setup: null, checks: [] }
      : execution.settings.passes.run(ctx.place, () => observe(ctx, options)),
  );
}

export const casesOf = ({ checks }: ObservedPass, label: string) =>
  checks.find((check) => check.label === label)?.cases ?? null;

/** What the server is told of a pass: counts and samples, and how its tests compare with the baseline's. */
export function summarize(ctx: ProbeContext, observed: ObservedPass, purpose: string, baseline: ObservedPass): Pass {
  const isReport = reportMatcher(ctx.config);
  const sample = (names: string[]) => ctx.sample(names, 10);
  const checks = observed.checks.map(({ cases, altered, peakBytes: _, ...result }, at): CheckResult => {
    const before = casesOf(baseline, result.label);
    const changes = cases && before && observed !== baseline ? compareTests(before, cases) : null;
    const failures = cases && sortFailures(cases, before, ctx.config.knownFailures ?? []);
    const isNew = new Set(failures?.new);
    const having = (wanted: (test: TestCase) => boolean) => (cases ?? []).filter(wanted);
    const alteredEarlier = new Set(observed.checks[at - 1]?.altered);
    return {
      ...result,
      reportProblem: result.reportProblem && ctx.mask(result.reportProblem, 400),
      incomplete: result.incomplete && ctx.mask(result.incomplete, 400),
      tests: cases && countTests(cases),
      failing: having(({ status }) => status === "failed")
        .sort((a, b) => Number(isNew.has(b.id)) - Number(isNew.has(a.id)))
        .slice(0, 10)
        .map(({ id, message }) => ({ name: ctx.mask(id, 300), message: ctx.mask(message, 400) })),
      ...(failures && {
        failures: { new: ctx.sample(failures.new, 50), old: sample(failures.old), known: sample(failures.known) },
        skipped: sample(having(({ status }) => status === "skipped").map(({ id }) => id)),
        retried: sample(having(({ retried, status }) => retried && status === "passed").map(({ id }) => id)),
      }),
      altered: sample(altered.filter((path) => !isReport(path) && !alteredEarlier.has(path))),
      againstBaseline: changes && {
        vanished: sample(changes.vanished),
        skipped: sample(changes.skipped),
        broken: sample(changes.broken),
        fixed: sample(changes.fixed),
        moved: sample(changes.moved),
        gained: changes.gained,
      },
    };
  });
  const { tree, setup, foreignCode } = observed;
  return { purpose, tree, setup, checks, foreignCode };
}

export const summarizeBaseline = (ctx: ProbeContext, pass: ObservedPass) => summarize(ctx, pass, "base", pass);
