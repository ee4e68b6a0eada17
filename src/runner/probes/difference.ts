import { CONFIG_FILE } from "../../protocol/config.ts";
import { parseConfig, sameConfig } from "../git/base.ts";
import type { Git } from "../git/git.ts";
import { linksLeaving } from "../git/links.ts";
import { type Change, changesBetween, editTree, newConflicts, writeBlob } from "../git/trees.ts";
import { isCode } from "../languages/index.ts";
import { pathMatcher } from "../paths.ts";
import { baseTestsOf, compareTestCode, type Edits, type TreeChange, testMatcher } from "../protection/index.ts";
import { DOCS } from "../toolchains/source.ts";
import type { TreeFiles } from "../tree-files.ts";
import type { ProbeContext } from "./context.ts";

/** How the delivered tree differs from an earlier one, and in particular in its tests. Nothing is run for this. */
export interface Difference {
  changes: Change[];
  configChanged: boolean;
  /** The changed paths that are not source, or only partly, like a file with inline tests. */
  protectedPaths: string[];
  /** The protected paths that are code but not tests, and that `source` just does not list. */
  unlistedPaths: string[];
  /** The changed paths whose tests no check runs. */
  uncheckedPaths: string[];
  /** The files that gained a merge's conflict markers. */
  conflictedPaths: string[];
  /** The delivered code under the earlier tree's tests, by the purpose of the pass that checks it. */
  trees: { base_tests?: string; known_tests?: string };
  testCode: Awaited<ReturnType<typeof compareTestCode>>;
}

const NO_TEST_CODE = { weakened: [], removed: [], edited: [], added: [], unparsed: [] };

/** Whether a new waybill.json says just what was detected, as the one from `waybill init` does. */
async function matchesDetectedConfig({ pinned, config }: ProbeContext, delivered: TreeFiles): Promise<boolean> {
  const bytes = (await delivered.read([CONFIG_FILE])).get(CONFIG_FILE);
  try {
    return pinned.configSource === "detected" && !!bytes && sameConfig(parseConfig(bytes, ""), config);
  } catch {
    return false;
  }
}

export async function applyEdits(git: Git, tree: string, changes: Change[], wanted: Edits): Promise<string> {
  const byPath = new Map(changes.map((change) => [change.path, change]));
  const edits = changes.flatMap(({ path, name, before }) =>
    wanted.get(path) === "base" ? { name, entry: before } : [],
  );
  for (const [path, contents] of wanted) {
    if (contents === "base") continue;
    const { name = Buffer.from(path), before, after } = byPath.get(path) ?? {};
    edits.push({ name, entry: { mode: (after ?? before)?.mode ?? "100644", id: await writeBlob(git, contents) } });
  }
  return editTree(git, tree, edits);
}

/**
 * The edits that undo only the known tests, if the change also edits files that could be either tests or source. Taking
 * such a file from the base would hide that it was broken and a test edited to match.
 */
async function knownTestsOf(change: TreeChange, wanted: Edits): Promise<Edits | null> {
  const existing = [...wanted.keys()].filter((path) => change.base.has(path));
  if (existing.length === 0 || wanted.size < 2) return null;
  const known = await baseTestsOf(change, { knownOnly: true });
  const isUndone = (path: string) => known.has(path) && (known.get(path) === "base" || wanted.get(path) !== "base");
  const doubtful = existing.filter((path) => !isUndone(path));
  // A new test file can patch code and so hide a break in it, but not a break in other kinds of file.
  const mayHide = existing.some((path) => known.has(path)) || (doubtful.some(isCode) && [...known.keys()].some(isCode));
  return doubtful.length > 0 && mayHide ? known : null;
}

export async function treeChange(
  ctx: ProbeContext,
  from: string,
  tree: string,
  changes: Change[],
): Promise<TreeChange> {
  const [base, delivered] = await Promise.all([ctx.files(from), ctx.files(tree)]);
  const { config, configSource } = ctx.pinned;
  return { config, detected: configSource === "detected", base, delivered, changed: changes.map(({ path }) => path) };
}

export async function differenceOf(ctx: ProbeContext, from: string, tree: string): Promise<Difference> {
  const { git } = ctx.repository;
  const changes = await changesBetween(git, from, tree);
  if (changes.length === 0)
    return {
      changes,
      configChanged: false,
      protectedPaths: [],
      unlistedPaths: [],
      uncheckedPaths: [],
      conflictedPaths: [],
      trees: {},
      testCode: NO_TEST_CODE,
    };
  const [change, conflictedPaths] = await Promise.all([
    treeChange(ctx, from, tree, changes),
    newConflicts(git, from, tree),
  ]);
  const { config, delivered } = change;
  const wanted = await baseTestsOf(change);
  // Undoes links that leave the tree. The change must pass without them, since their targets are not delivered.
  for (const path of await linksLeaving(git, tree, changes)) wanted.set(path, "base");
  const known = await knownTestsOf(change, wanted);
  const removesFiles = changes.some(({ after }) => !after);
  const [isUnchecked, isDocument] = [pathMatcher(config.unchecked ?? []), pathMatcher(DOCS)];
  const [isTest, inSource] = [testMatcher(config), pathMatcher(config.source ?? ["."])];
  return {
    changes,
    conflictedPaths,
    uncheckedPaths: change.changed.filter((path) => isUnchecked(path) && !isDocument(path)),
    configChanged: change.changed.includes(CONFIG_FILE) && !(await matchesDetectedConfig(ctx, delivered)),
    protectedPaths: [...wanted.keys()],
    unlistedPaths: [...wanted.keys()].filter((path) => isCode(path) && !isTest(path) && !inSource(path)),
    trees: {
      ...(wanted.size > 0 && { base_tests: await applyEdits(git, tree, changes, wanted) }),
      ...(known && { known_tests: await applyEdits(git, tree, changes, known) }),
    },
    testCode: wanted.size > 0 || removesFiles ? await compareTestCode(change) : NO_TEST_CODE,
  };
}
