import { posix } from "node:path";
import { type Edits, folderOf, foldersOf, readTexts, type TreeChange } from "../change.ts";
import { DATA_FOLDER, testMatcher } from "../harness.ts";
import { importedByTests } from "../usage.ts";
import { cargo } from "./cargo.ts";
import { cmake } from "./cmake.ts";
import { go } from "./go.ts";
import { jvm } from "./jvm.ts";
import { comesFromElsewhere, type Ecosystem, tableOf } from "./manifest.ts";
import { node } from "./node.ts";
import { python } from "./python.ts";

const ECOSYSTEMS = [node, python, cargo, go, jvm, cmake];

const isFixture = (path: string) => DATA_FOLDER.test(path) || /(^|\/)(fixtures?|goldens?)\//.test(path);
const LOCKFILE = /(\.lock(b|file)?|-(lock|shrinkwrap)\.(json|yaml)|go\.(work\.)?sum)$/;
const pick = <Value>(table: [RegExp, Value][] | undefined, path: string) =>
  table?.find(([pattern]) => pattern.test(path))?.[1];

export interface MergedManifests {
  edits: Edits;
  /** The changed manifests and lockfiles, edited or not. */
  handled: Set<string>;
  /** The folders of packages that the change adds. */
  newPackages: string[];
}

/** The result of `attempt`, or undefined if it throws because it cannot parse a file or rejects it. */
function unlessRefused<Result>(attempt: () => Result): Result | undefined {
  try {
    return attempt();
  } catch {
    return undefined;
  }
}

/** The folders of a tree's own packages below its root, by their names. */
async function packagesOf(files: TreeChange["base"], { packageFile }: Ecosystem): Promise<Map<string, string>> {
  const manifests = files.paths.filter((path) => path.includes("/") && packageFile?.test(path) && !isFixture(path));
  const named = [...(await readTexts(files, manifests))].flatMap(([path, text]) => {
    const [, name] = /(?:^|[{\s])"?name"?\s*[:=]\s*"([^"]+)"/m.exec(text) ?? [];
    return name ? [[name, folderOf(path)] as const] : [];
  });
  return new Map(named);
}

async function mergeEcosystem(change: TreeChange, ecosystem: Ecosystem, paths: string[], result: MergedManifests) {
  const { config, base, delivered } = change;
  const [olds, news, testsImport] = await Promise.all([
    readTexts(base, paths),
    readTexts(delivered, paths),
    importedByTests(change),
  ]);
  const ownPackages = await packagesOf(base, ecosystem);
  const isTest = testMatcher(config);
  const baseFolders = new Set(base.paths.flatMap(foldersOf));
  const deliveredFolders = new Set(delivered.paths.flatMap(foldersOf));
  const isLock = (path: string) => !!pick(ecosystem.locks, path);
  const lockFolders = new Set(base.paths.filter((path) => isLock(path) && LOCKFILE.test(path)).map(folderOf));
  /** The folder of the base's lockfile that covers a path. */
  const lockOf = (path: string) => foldersOf(path).findLast((folder) => lockFolders.has(folder));
  const frozen = new Set<string | undefined>();
  const freeze = (path: string) => lockOf(path) !== undefined && frozen.add(lockOf(path));

  const holdsTests = (folder: string) =>
    isTest(folder) ||
    base.paths.some((path) => path.startsWith(folder) && isTest(path) && !pick(ecosystem.manifests, path));
  const isGone = (path: string) =>
    base.has(path)
      ? !delivered.has(path)
      : baseFolders.has(`${path}/`) && !deliveredFolders.has(`${path}/`) && !holdsTests(`${path}/`);

  /** The merged manifest for the tree with the base's tests, or undefined to use the base's manifest. */
  const merge = (path: string) => {
    const [before = "", after] = [olds.get(path), news.get(path)];
    const context = {
      path,
      frozen: frozen.has(lockOf(path)),
      heldBack: () => void freeze(path),
      testsImport,
      isStandIn(selector: string, entry: unknown) {
        const name = selector.replace(/^.*>|^\*\*\//, "").replace(/(?<=.)@.*/, "");
        const home = ownPackages.get(name);
        const place = String(tableOf(entry).path ?? entry).replace(/^(file|link|portal):/, "");
        return (
          comesFromElsewhere(entry) && (home ? posix.join(folderOf(path), place, "/") !== home : testsImport(name))
        );
      },
      isTest,
      isGone: (relative: string) => isGone(posix.join(folderOf(path), relative).replace(/\/$/, "")),
    };
    // A new manifest among the base's tests would take them out of their package, or out of the workspace.
    const splits = () => ecosystem.packageFile?.test(path) && holdsTests(folderOf(path));
    if (!olds.has(path) && (context.frozen || splits())) return undefined;
    const merged =
      after === undefined ? undefined : unlessRefused(() => pick(ecosystem.manifests, path)?.(before, after, context));
    if (merged === undefined) freeze(path);
    return merged === before && merged !== after ? undefined : merged;
  };

  // The change may delete a package that has no tests.
  const staying = paths.filter((path) => !isGone(folderOf(path).slice(0, -1)) || isLock(path));
  const [locks, manifests] = [staying.filter(isLock), staying.filter((path) => !isLock(path))];
  for (const path of locks) {
    // go.sum pins nothing: it only lists checksums.
    const isLockfile = LOCKFILE.test(path) && !path.endsWith(".sum");
    const alters = () =>
      pick(ecosystem.locks, path)?.(olds.get(path) ?? "", news.get(path) ?? "", { path, testsImport });
    // With no lockfile in the base, nothing says where the runner should resolve.
    if (isLockfile && !olds.has(path) && baseFolders.has(folderOf(path))) result.edits.set(path, "base");
    else if ((olds.has(path) || !isLockfile) && (unlessRefused(alters) ?? true)) {
      result.edits.set(path, "base");
      freeze(path);
    }
  }
  // The first round finds out which lockfiles are frozen.
  for (const path of manifests) merge(path);
  for (const path of manifests) {
    const merged = merge(path);
    if (merged === undefined) result.edits.set(path, "base");
    else if (merged !== news.get(path)) result.edits.set(path, Buffer.from(merged));
    const isPackage = merged !== undefined && ecosystem.packageFile?.test(path);
    if (isPackage && !baseFolders.has(folderOf(path))) result.newPackages.push(folderOf(path));
  }
  for (const path of locks) if (frozen.has(lockOf(path))) result.edits.set(path, "base");
}

/**
 * Takes dependencies from the change, and what defines the tests from the base. Where the change alters a test runner,
 * the lockfile and all the dependencies under it stay the base's, so that a frozen install still works.
 */
export async function mergeManifests(change: TreeChange): Promise<MergedManifests> {
  const result: MergedManifests = { edits: new Map(), handled: new Set(), newPackages: [] };
  // A setup.py inside a Python package is one of its modules.
  const isModule = (path: string) =>
    path.endsWith(".py") && change.delivered.has(`${folderOf(path)}__init__.py`) && path.includes("/");
  for (const ecosystem of ECOSYSTEMS) {
    const paths = change.changed.filter(
      (path) =>
        (pick(ecosystem.manifests, path) || pick(ecosystem.locks, path)) &&
        !isFixture(path) &&
        !isModule(path) &&
        !result.handled.has(path),
    );
    for (const path of paths) result.handled.add(path);
    if (paths.length) await mergeEcosystem(change, ecosystem, paths, result);
  }
  return result;
}
