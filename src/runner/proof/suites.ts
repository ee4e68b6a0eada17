import { join } from "node:path";
import { succeeded } from "../../protocol/evidence.ts";
import type { ProbeContext } from "../probes/context.ts";
import { type ObservedPass, runPass } from "../probes/pass.ts";
import { type Choice, type Chosen, chooseTests } from "../toolchains/index.ts";
import { type Trial, trialOf } from "./trial.ts";

/** Running the delivered tests on other trees, within a budget. */

const LEAST_BUDGET_MS = 30_000;
/** Tests that end this soon are not stopped at their first failure, which costs Vitest more than it saves. */
const QUICK_MS = 1500;
/** The time limit for a run, given its usual time on the change. Beyond it, the run is taken to loop. */
const loopsAfter = (usualMs: number) => 3 * usualMs + 3000;
/** The memory limit for a run. A loop that allocates could fill the machine's memory before its time is up. */
const loopsAbove = (usualBytes: number) => 2 * usualBytes + 2 ** 31;

const peakOf = ({ checks }: ObservedPass) => Math.max(0, ...checks.map(({ peakBytes }) => peakBytes ?? 0));
const durationOf = ({ checks }: ObservedPass) => checks.reduce((sum, { durationMs }) => sum + (durationMs ?? 0), 0);

/** The time that a proof may spend on running tests. */
export class Budget {
  readonly totalMs: number;
  #spentMs: number | undefined;

  constructor({ config }: ProbeContext, delivered: ObservedPass) {
    this.totalMs = config.proofBudgetMs ?? Math.max(LEAST_BUDGET_MS, 3 * durationOf(delivered));
  }

  allows = (ms: number) => (this.#spentMs ?? 0) + ms <= this.totalMs;

  /** Adds a pass's time to what is spent. The first pass's setup is free: an install is not the proof's cost. */
  charge({ durationMs = 0, setup }: ObservedPass): void {
    this.#spentMs = (this.#spentMs ?? -(setup?.durationMs ?? 0)) + durationMs;
  }
}

interface Context {
  ctx: ProbeContext;
  budget: Budget;
  delivered: ObservedPass;
  /** The tests that pass with the change, and have not been seen to be flaky. */
  reliable: Set<string>;
}

/** A trial whose `failed` holds only reliable tests. */
interface SuiteTrial extends Trial {
  /** The tracked files that the checks rewrote. */
  altered: string[];
  /** Whether a flaky test failed too. That is no kill, but it is no survival either. */
  hasFlakyFailure: boolean;
}

interface Attempt {
  key: string;
  tree: string;
  bail?: boolean;
}

/** One way to run the tests: the nearest ones, all of them without the linters, or the checks as they are. */
export class Suite {
  #control: Promise<Set<string>> | undefined;
  #controlMs: number | undefined;
  #expectedMs: number;

  constructor(
    private readonly context: Context,
    readonly reach: "near" | "all" | "checks",
    private readonly paths?: string[],
  ) {
    this.#expectedMs = durationOf(context.delivered) / (reach === "near" ? 10 : 1);
  }

  async #choose(choice: Choice): Promise<Chosen[]> {
    const { ctx, delivered } = this.context;
    if (this.reach === "checks") return ctx.config.checks.map((check) => ({ check, compiles: true, covers: false }));
    return chooseTests(ctx.config.checks, { ...choice, paths: this.paths }, await ctx.files(delivered.tree));
  }

  /** The commands that it would run, to detect duplicate suites. */
  async commands(): Promise<string> {
    return (await this.#choose({})).map(({ check }) => check.command).join("\n");
  }

  async #pass({ key, tree }: Attempt, chosen: Chosen[]): Promise<ObservedPass> {
    const { ctx, budget, delivered } = this.context;
    const checks = chosen.map(({ check, compiles }) => {
      const wholeMs = delivered.checks.find(({ label }) => label === check.name)?.durationMs ?? 0;
      const usualMs = compiles ? Math.max(wholeMs, this.#controlMs ?? 0) : (this.#controlMs ?? wholeMs);
      const timeoutMs = check.timeoutMs ?? ctx.config.timeoutMs;
      const limit = tree === delivered.tree ? timeoutMs : Math.min(timeoutMs, loopsAfter(usualMs));
      return { ...check, timeoutMs: limit };
    });
    const mostBytes = loopsAbove(peakOf(delivered));
    const pass = await runPass(ctx, { key: `${key}~${this.reach}`, tree, checks, mostBytes, quiet: true });
    budget.charge(pass);
    return pass;
  }

  get isAffordable(): boolean {
    return this.context.budget.allows(this.#expectedMs);
  }

  async run(attempt: Attempt): Promise<SuiteTrial> {
    const { ctx, reliable, delivered } = this.context;
    // Bail only if every check passed: a known failure would stop every run before the test that matters.
    const bail = attempt.bail && delivered.checks.every(succeeded) && (this.#controlMs ?? Infinity) > QUICK_MS;
    const pass = await this.#pass(attempt, await this.#choose({ bail }));
    const trial = trialOf(pass, ctx.config.checks, reliable);
    if (!trial.stopped && !trial.unbuilt && !trial.failed.length) this.#expectedMs = pass.durationMs ?? 0;
    const altered = pass.checks.flatMap((check) => check.altered);
    const cases = delivered.checks.flatMap((check) => check.cases ?? []);
    const failsAnyway = (id: string) => cases.some((test) => test.id === id && test.status === "failed");
    const hasFlakyFailure = trial.failed.some(({ id }) => !reliable.has(id) && !failsAnyway(id));
    return { ...trial, failed: trial.failed.filter(({ id }) => reliable.has(id)), altered, hasFlakyFailure };
  }

  /** Reruns an attempt, and returns the `failures` that recur. A test that passes now is flaky, and counts no more. */
  async confirm(attempt: Attempt, failures: string[]): Promise<string[]> {
    const { passed, failed, stopped } = await this.run({ ...attempt, key: `${attempt.key}~2` });
    for (const id of failures) if (passed.has(id)) this.context.reliable.delete(id);
    const again = new Set([stopped, ...failed.map(({ id }) => id)]);
    return failures.filter((id) => again.has(id));
  }

  /** The control run: the tests that pass on the change when run this way. Only their failures count on other trees. */
  control(): Promise<Set<string>> {
    const { ctx, reliable, delivered } = this.context;
    this.#control ??= this.#choose({}).then(async (chosen) => {
      const pass = await this.#pass({ key: "control", tree: delivered.tree }, chosen);
      this.#controlMs = durationOf(pass);
      this.#expectedMs = pass.durationMs ?? 0;
      return new Set([...trialOf(pass, ctx.config.checks).passed].filter((id) => reliable.has(id)));
    });
    return this.#control;
  }

  /** Runs the tests on the change with coverage, and gives the folder of the reports. Null if they offer none. */
  async cover(): Promise<string | null> {
    const { ctx, delivered } = this.context;
    const folder = join((await ctx.scratch()).privateDir, "coverage");
    const chosen = await this.#choose({ coverage: folder });
    if (chosen.length === 0 || !chosen.every(({ covers }) => covers) || !this.isAffordable) return null;
    const { failed, unbuilt, stopped } = trialOf(
      await this.#pass({ key: "coverage", tree: delivered.tree }, chosen),
      ctx.config.checks,
    );
    return unbuilt || stopped || failed.some(({ id }) => this.context.reliable.has(id)) ? null : folder;
  }
}

/** The suites to try, narrowest first. */
export async function suitesFor(context: Context, near: string[]): Promise<Suite[]> {
  const all = [new Suite(context, "near", near), new Suite(context, "all"), new Suite(context, "checks")];
  const commands = await Promise.all(all.map((suite) => suite.commands()));
  return all.filter((_, at) => commands[at] && !commands.includes(commands[at], at + 1));
}
