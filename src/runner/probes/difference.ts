import { isDeepStrictEqual } from "node:util";
import { CONFIG_FILE, type Config } from "../../protocol/config.ts";
import { parseConfig } from "../git/base.ts";
import { type Change, changesBetween, editTree, writeBlob } from "../git/trees.ts";
import { baseTestsOf, compareTestCode } from "../protection/index.ts";
import type { TreeFiles } from "../tree-files.ts";
import type { Workbench } from "./workbench.ts";

/** How the delivered tree differs from an earlier one, and in particular in its tests. Nothing is run for this. */
export interface Difference {
  changes: Change[];
  configChanged: boolean;
  /** The changed paths that are not source, or not source alone. */
  protectedPaths: string[];
  /** The delivered source under the earlier tree's tests. */
  baseTestsTree: string;
  testCode: Awaited<ReturnType<typeof compareTestCode>>;
}

const plain = (config: Config) => JSON.parse(JSON.stringify({ ...config, $schema: undefined }));

const NO_TEST_CODE = { weakened: [], removed: [], edited: [], unparsed: [] };

/** Whether a new waybill.json says just what was detected, as the one from `waybill init` does. */
async function onlyWritesDown({ pinned, config }: Workbench, delivered: TreeFiles): Promise<boolean> {
  const bytes = (await delivered.read([CONFIG_FILE])).get(CONFIG_FILE);
  try {
    return (
      pinned.configSource === "detected" && !!bytes && isDeepStrictEqual(plain(parseConfig(bytes, "")), plain(config))
    );
  } catch {
    return false;
  }
}

export async function differenceOf(bench: Workbench, from: string, tree: string): Promise<Difference> {
  const { git } = bench.repository;
  const changes = await changesBetween(git, from, tree);
  if (changes.length === 0)
    return { changes, configChanged: false, protectedPaths: [], baseTestsTree: tree, testCode: NO_TEST_CODE };
  const [base, delivered] = await Promise.all([bench.files(from), bench.files(tree)]);
  const change = { config: bench.config, base, delivered, changed: changes.map(({ path }) => path) };
  const wanted = await baseTestsOf(change);

  const edits = [];
  for (const { path, name, before, after } of changes) {
    const contents = wanted.get(path);
    if (contents === "base") edits.push({ name, entry: before });
    else if (contents) {
      edits.push({ name, entry: { mode: (after ?? before)?.mode ?? "100644", id: await writeBlob(git, contents) } });
    }
  }
  const changed = new Set(change.changed);
  for (const [path, contents] of wanted) {
    if (changed.has(path) || contents === "base") continue;
    edits.push({ name: Buffer.from(path), entry: { mode: "100644", id: await writeBlob(git, contents) } });
  }
  return {
    changes,
    configChanged: changed.has(CONFIG_FILE) && !(await onlyWritesDown(bench, delivered)),
    protectedPaths: [...wanted.keys()],
    baseTestsTree: await editTree(git, tree, edits),
    testCode: wanted.size ? await compareTestCode(change) : NO_TEST_CODE,
  };
}
