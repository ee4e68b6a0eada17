import type { Change } from "../git/trees.ts";
import type { ProbeContext } from "../probes/context.ts";
import { applyEdits } from "../probes/difference.ts";
import type { Edits, TreeChange } from "../protection/index.ts";
import { inlineEdits } from "../protection/inline.ts";
import type { TestCase } from "../reports/cases.ts";
import type { Suite } from "./suites.ts";
import { passesAll } from "./trial.ts";

/** Runs the delivered tests on the base's source, to find those that fail without the change. */

/** Matches the failure of a test that calls missing code, in a language that finds out only at run time. */
const MISSING =
  /ImportError|ModuleNotFoundError|Cannot find module|Failed to (load|resolve)|does not provide an export|is not a (function|constructor)|\b(module|object) .{0,100}has no attribute|\bNameError|\bReferenceError|NoSuch(Method|Field)Error|NoClassDefFoundError|Undefined subroutine|undefined method|: (command )?not found/;

export interface Reversal {
  /** Tests that failed without the change, twice, and pass with it. */
  failing: string[];
  /** New or edited tests that do not build or import without it. Each counts once it kills a mutant. */
  unbuilt: string[];
  /** Whether `unbuilt` has tests, and none of them is among the nearest tests. */
  isWide: boolean;
}

/** The delivered tree with `product` as in the base. Inline tests stay as they were delivered. */
export async function reversedTree(
  ctx: ProbeContext,
  tree: string,
  change: TreeChange,
  changes: Change[],
  product: string[],
) {
  const backwards = { ...change, base: change.delivered, delivered: change.base };
  const edits: Edits = new Map(product.map((path) => [path, "base"]));
  for (const [path, edit] of await inlineEdits(backwards, product)) if (edit !== "base") edits.set(path, edit);
  return applyEdits(ctx.repository.git, tree, changes, edits);
}

interface Subject {
  tree: string;
  /** The ids of the tests that are new or edited, or that the base does not pass. */
  fresh: Set<string>;
  /** Whether source files have changed inline tests, which may vanish along with the code that holds them. */
  hasInline: boolean;
  /** Whether the nearest tests are the only test files that the change edited. */
  onlyNearChanged: boolean;
  /** Whether the change only adds functions, so that any failure without it just means a missing function. */
  onlyAdds: boolean;
}

const isMissing = ({ message, placeholder }: TestCase) => placeholder || MISSING.test(message);

/** Runs one suite without the change, and classifies its failures. Null if the tests do not run this way at all. */
async function tryWith(
  suite: Suite,
  { tree, fresh, hasInline, onlyAdds }: Subject,
): Promise<{ failing: string[]; unbuilt: string[]; ran: Set<string> } | null> {
  const attempt = { key: "reverse", tree };
  const first = await suite.run(attempt);
  const failsOnMissingCode = (test: TestCase) => isMissing(test) || (onlyAdds && fresh.has(test.id));
  const { failed, stopped } = first;
  const suspected =
    failed.length === 0 && stopped ? [stopped] : failed.filter((test) => !failsOnMissingCode(test)).map(({ id }) => id);
  const isClean = suspected.length + first.failed.length === 0 && !first.unbuilt;
  if (isClean && (!hasInline || passesAll(first, fresh)))
    return first.passed.size > 0 ? { failing: [], unbuilt: [], ran: first.passed } : null;
  const confirmed = suspected.length > 0 ? await suite.confirm(attempt, [...new Set(suspected)]) : [];
  const ran = await suite.control();
  if (ran.size === 0) return null;
  const missing = new Set(failed.filter(failsOnMissingCode).map(({ id }) => id));
  const seen = new Set([...first.passed, ...first.failed.map(({ id }) => id)]);
  const isUnbuilt = (id: string) => missing.has(id) || (!seen.has(id) && (first.unbuilt || hasInline));
  return {
    failing: confirmed.filter((id) => (id === first.stopped ? !passesAll(first, ran) : ran.has(id))),
    unbuilt: [...fresh].filter((id) => ran.has(id) && isUnbuilt(id)),
    ran,
  };
}

/** Finds the tests that need the change, trying the narrowest suite first. Null if the budget ran out. */
export async function reverse(suites: Suite[], subject: Subject): Promise<Reversal | null> {
  for (const suite of suites) {
    if (!suite.isAffordable) return null;
    const found = await tryWith(suite, subject);
    if (!found) continue;
    const { ran, ...reversal } = found;
    const isAll = suite.reach !== "near" || (subject.onlyNearChanged && [...subject.fresh].every((id) => ran.has(id)));
    if (isAll || reversal.failing.length + reversal.unbuilt.length > 0)
      return { ...reversal, isWide: suite.reach !== "near" && reversal.unbuilt.length > 0 };
  }
  throw new Error("The tests did not pass a second time on the change.");
}
