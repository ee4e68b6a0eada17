import type { MutantResult } from "../../protocol/proof.ts";
import type { Change } from "../git/trees.ts";
import type { ProbeContext } from "../probes/context.ts";
import { applyEdits } from "../probes/difference.ts";
import { encodeLike } from "../protection/change.ts";
import { neverRun } from "./coverage.ts";
import type { MutantCache, MutantStatus } from "./mutant-cache.ts";
import { type MutationSite, mutate } from "./mutants.ts";
import type { Mutation } from "./mutations.ts";
import type { Reversal } from "./reversal.ts";
import type { Suite } from "./suites.ts";
import { passesAll } from "./trial.ts";

/** Runs the tests on mutants: the nearest tests on each, and then the others on those that are left. */

const MOST_MUTANTS = 12;
const CRASHES: Mutation["kind"][] = ["value", "argument", "call", "constant"];
const CRASH =
  /\b(Type|Key|Attribute|Index)Error\b|Cannot read properties|is not (a function|iterable)|NullPointer|nil pointer/;
const SURVIVED: MutantStatus = { outcome: "survived", killers: [] };
const UNBUILT: MutantStatus = { outcome: "unbuilt", killers: [] };

interface Mutant {
  key: string;
  path: string;
  line: number;
  site: MutationSite;
  mutation: Mutation;
  /** Absent while the nearest tests pass and no others have run. */
  status?: MutantStatus;
}

interface Context {
  ctx: ProbeContext;
  tree: string;
  changes: Change[];
  suites: Suite[];
  /** The tests that pass with the change. */
  reliable: Set<string>;
  reversal: Reversal;
  cache: MutantCache;
  reuses: boolean;
  trustsCoverage: boolean;
}

export class MutantRunner {
  /** Tests that did not build without the change and have since killed a mutant, so they count as proof. */
  readonly credited = new Set<string>();
  /** Tests that failed twice on one mutant, and so are not taken to be flaky. */
  readonly #steady = new Set<string>();

  constructor(private readonly context: Context) {}

  get #isProven(): boolean {
    return this.context.reversal.failing.length > 0 || this.credited.size > 0;
  }

  async #treeOf({ path, site, mutation }: Mutant): Promise<string> {
    const { ctx, tree, changes } = this.context;
    const contents = await encodeLike(await ctx.files(tree), path, mutate(site, mutation));
    return applyEdits(ctx.repository.git, tree, changes, new Map([[path, contents]]));
  }

  /** Runs one suite on a mutant and returns its status. Undefined if the run is inconclusive. */
  async #tryWith(suite: Suite, mutant: Mutant): Promise<MutantStatus | undefined> {
    const { reliable, reversal, tree: delivered } = this.context;
    const tree = await this.#treeOf(mutant);
    // Do not bail while a test still needs a kill to count: an earlier failure would hide that kill.
    const bail = this.#isProven || reversal.unbuilt.length === 0;
    const attempt = { key: mutant.key, tree, bail };
    const trial = await suite.run(attempt);
    const { failed, unbuilt, stopped, altered } = trial;
    if (tree === delivered || altered.includes(mutant.path)) return UNBUILT;
    if (trial.hasFlakyFailure && failed.length === 0 && !unbuilt && !stopped) return undefined;
    if (passesAll(trial, reliable) || (trial.green && suite.reach !== "near")) return SURVIVED;
    if (failed.length === 0 && !unbuilt && !stopped && suite.reach === "near") return undefined;

    const control = await suite.control();
    if (control.size === 0) return undefined;
    if (passesAll(trial, control)) return suite.reach === "near" ? undefined : SURVIVED;
    const failures =
      failed.length === 0 && stopped ? [stopped] : failed.map(({ id }) => id).filter((id) => control.has(id));
    const crashed =
      CRASHES.includes(mutant.mutation.kind) && failed.length > 0 && failed.every(({ message }) => CRASH.test(message));
    const killers = this.#needsConfirming(failures) ? await suite.confirm(attempt, failures) : failures;
    if (killers !== failures) for (const id of killers) this.#steady.add(id);
    if (killers.length > 0) return { outcome: "killed", killers: killers.filter((id) => id !== stopped), crashed };
    return unbuilt ? UNBUILT : undefined;
  }

  /** Whether a kill must be repeated, because the proof's level may rest on tests that could be flaky. */
  #needsConfirming(failures: string[]): boolean {
    const untried = failures.filter((id) => !this.#steady.has(id));
    const mayProve = untried.some((id) => this.context.reversal.unbuilt.includes(id));
    return !this.#isProven && untried.length > 0 && (mayProve || untried.length === failures.length);
  }

  #settle(mutant: Mutant, status: MutantStatus | undefined): void {
    if (!status) return;
    const { reversal, cache, ctx } = this.context;
    mutant.status = status;
    for (const id of status.crashed ? [] : status.killers) if (reversal.unbuilt.includes(id)) this.credited.add(id);
    cache.set(mutant.site, mutant.mutation, status);
    const how = {
      killed: `killed by ${status.killers[0] ?? "a timeout or crash"}`,
      survived: "survived",
      unbuilt: "did not build",
    };
    ctx.execution.note(
      "proof",
      mutant.key,
      `${mutant.path}:${mutant.line}: ${mutant.mutation.describe("here")}: ${how[status.outcome]}`,
    );
  }

  async #tryFurther(mutant: Mutant, suites: Suite[]): Promise<void> {
    for (const suite of suites) {
      if (mutant.status || !suite.isAffordable) return;
      this.#settle(mutant, await this.#tryWith(suite, mutant));
    }
  }

  /** Tries a site's mutations on the first suite until one builds. Returns that mutant, or null if out of time. */
  async #begin(site: MutationSite, at: number): Promise<Mutant | null> {
    const { ctx, suites, cache, reuses } = this.context;
    let mutant: Mutant | null = null;
    for (const [choice, mutation] of site.mutations.entries()) {
      const key = `mutant-${at + 1}${choice ? "b" : ""}`;
      mutant = { key, path: site.file.path, line: site.line, site, mutation };
      const known = await ctx.execution.journal.once(`${key} known`, () => (reuses ? cache.get(site, mutation) : null));
      if (known) this.#settle(mutant, known);
      else if (!suites[0]?.isAffordable) return null;
      await this.#tryFurther(mutant, suites.slice(0, 1));
      if (mutant.status?.outcome !== "unbuilt") break;
    }
    return mutant;
  }

  /** Marks mutants on lines that no test reaches as survivors. One coverage run saves a test run for each. */
  async #settleUnreached(open: Mutant[], suite: Suite | undefined): Promise<void> {
    const { ctx, trustsCoverage } = this.context;
    if (open.length < 2 || suite?.reach !== "all" || !trustsCoverage) return;
    const unreached = await ctx.execution.journal.once("unreached", async () => {
      const folder = await suite.cover();
      return folder ? neverRun(folder, open).map(({ key }) => key) : [];
    });
    for (const mutant of open) if (unreached.includes(mutant.key)) this.#settle(mutant, SURVIVED);
  }

  async run(sites: MutationSite[]): Promise<{ results: MutantResult[]; outOfTime: boolean }> {
    const mutants: Mutant[] = [];
    let outOfTime = false;
    for (const [at, site] of sites.entries()) {
      if (mutants.filter(({ status }) => status?.outcome !== "unbuilt").length === MOST_MUTANTS) break;
      const mutant = await this.#begin(site, at);
      if (mutant) mutants.push(mutant);
      outOfTime ||= !mutant;
      if (outOfTime && at >= MOST_MUTANTS) break;
    }
    const wider = this.context.suites.slice(1);
    const open = mutants.filter(({ status }) => !status);
    await this.#settleUnreached(open, wider[0]);
    for (const mutant of open) await this.#tryFurther(mutant, wider);
    const results = mutants.map(({ path, line, mutation, status }): MutantResult => {
      return { path, line, change: mutation.describe(`on line ${line}`), outcome: status?.outcome ?? "undecided" };
    });
    return { results, outOfTime: outOfTime || (open.some(({ status }) => !status) && !wider[0]?.isAffordable) };
  }
}
