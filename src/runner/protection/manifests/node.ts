import { parse, stringify } from "yaml";
import { groupBy } from "../../../platform/collections.ts";
import { nameOf } from "../change.ts";
import { isInstallScript } from "../named-files.ts";
import {
  comesFromElsewhere,
  copy,
  type Ecosystem,
  isTable,
  type MergeContext,
  mergeEntries,
  setAt,
  structured,
  type Table,
  tableOf,
  union,
  valueAt,
} from "./manifest.ts";

const RUNNER =
  /^(@(vitest|jest|japa|tapjs|playwright)\/.*|(@[^/]+\/)?((vitest|jest|mocha|chai|jasmine|karma)(-.*)?|.*-(jest|vitest))|ava|tape?|uvu|qunit|expect|should|assert|c8|nyc|vite-node|node|npm|pnpm|yarn|bun)$/;
/** Packages that test runners are built on. A product may use them too, so only replacing one alters the runner. */
const RUNNER_PART =
  /^(vite|tiny(pool|spy|rainbow|bench|exec)|pretty-format|deep-eql|loupe|assertion-error|check-error|pathval|expect-type)$/;

const isRunner = (name: string) => RUNNER.test(name) && !name.startsWith("@types/");
const namesIn = (text: string) => text.match(/(@[\w.-]+\/)?[a-z][\w.-]*/g) ?? [];

function altersRunner(name: string, version: unknown): boolean {
  const replaced = typeof version === "string" && comesFromElsewhere(version);
  return (
    isRunner(name) || (replaced && (RUNNER_PART.test(name) || namesIn(version.replace(/^\w+:/, "")).some(isRunner)))
  );
}

/** Whether an override affects a test runner. Its key is a selector such as `vitest>chai@5`, and its value may nest. */
const touchesRunner = (selector: string, value: unknown): boolean =>
  namesIn(selector).some(
    (name) => altersRunner(name, value) || (RUNNER_PART.test(name) && String(value).endsWith(".patch")),
  ) || Object.entries(tableOf(value)).some(([inner, next]) => touchesRunner(inner, next));

const DEPENDENCIES = [
  "dependencies",
  "devDependencies",
  "optionalDependencies",
  "peerDependencies",
  "peerDependenciesMeta",
  "catalog",
];
const OVERRIDES = ["overrides", "resolutions", "patchedDependencies", "packageExtensions"];
const PRODUCT =
  "version description keywords homepage bugs license author contributors maintainers funding repository private type main module browser types typings typesVersions exports imports files sideEffects engines os cpu man unpkg jsdelivr publishConfig bundleDependencies".split(
    " ",
  );

function mergeDependencies(before: Table, after: Table, merged: Table, context: MergeContext): void {
  const catalogs = Object.keys({ ...tableOf(before.catalogs), ...tableOf(after.catalogs) });
  const take = (path: string[], keep: typeof altersRunner, testsImport = context.testsImport) =>
    setAt(merged, path, mergeEntries(valueAt(before, path), valueAt(after, path), keep, { ...context, testsImport }));
  const isStillThere = (name: string) => DEPENDENCIES.some((key) => name in tableOf(after[key]));
  for (const key of DEPENDENCIES) take([key], altersRunner, (name) => context.testsImport(name) && !isStillThere(name));
  for (const name of catalogs) take(["catalogs", name], altersRunner);
  for (const path of OVERRIDES.flatMap((key) => [[key], ["pnpm", key]])) take(path, touchesRunner, () => false);
}

const JSON_FORMAT = { parse: JSON.parse, stringify: (value: Table) => `${JSON.stringify(value, null, 2)}\n` };

const packageJson = structured(JSON_FORMAT, (before, after, context) => {
  const commands = isTable(after.bin) ? Object.keys(after.bin) : [];
  const posesAsRunner = [String(after.name), ...commands].some(isRunner);
  if (context.isNew) {
    if (posesAsRunner) throw new Error("A new package takes the name of a test runner.");
    for (const name of Object.keys(tableOf(after.scripts))) {
      if (isInstallScript(name)) setAt(after, ["scripts", name], undefined);
      // Stub the new package's test scripts: the base has no tests for it, and most runners fail on finding none.
      else if (/^(pre|post)?test(:|$)/.test(name)) setAt(after, ["scripts", name], "true");
    }
    return after;
  }
  const merged = structuredClone(before);
  copy(after, merged, posesAsRunner ? PRODUCT : [...PRODUCT, "name", "bin"]);
  mergeDependencies(before, after, merged, context);
  const members = Array.isArray(after.workspaces ?? before.workspaces) ? ["workspaces"] : ["workspaces", "packages"];
  if (!context.frozen) setAt(merged, members, mergeMembers(valueAt(before, members), valueAt(after, members)));
  return merged;
});

/** Merges a workspace's package globs. The change may add packages, but not remove or exclude any. */
const mergeMembers = (before: unknown, after: unknown) =>
  union(
    before,
    Array.isArray(after)
      ? after.filter((glob) => !String(glob).startsWith("!") || (Array.isArray(before) && before.includes(glob)))
      : after,
  );

const pnpmWorkspace = structured({ parse, stringify }, (before, after, context) => {
  const merged = structuredClone(before);
  mergeDependencies(before, after, merged, context);
  if (!context.frozen) setAt(merged, ["packages"], mergeMembers(before.packages, after.packages));
  return merged;
});

/** A package in a lockfile: its name, and where it comes from. */
type Locked = [name: string, resolution: string];

const packageOf = (specifier: string) => /^["/]*(@?[^@"]+)/.exec(specifier)?.[1] ?? "";

const npmLock = (text: string): Locked[] => {
  const { packages, dependencies } = JSON.parse(text);
  return Object.entries(tableOf(packages ?? dependencies)).flatMap(([path, entry]) => {
    const { name, version, resolved, integrity, bin } = tableOf(entry);
    const own = path.split("node_modules/").at(-1) ?? "";
    const resolution = [name, version, resolved, integrity].join(" ");
    return [own, ...Object.keys(tableOf(bin)).filter(isRunner)].map((each): Locked => [each, resolution]);
  });
};

const pnpmLock = (text: string): Locked[] => {
  const { packages, importers, snapshots } = tableOf(parse(text));
  const uses = [...Object.values(tableOf(importers)), ...Object.values(tableOf(snapshots))].flatMap((user) =>
    DEPENDENCIES.flatMap((key) => Object.entries(tableOf(tableOf(user)[key]))),
  );
  return [
    ...Object.entries(tableOf(packages)).map(
      ([key, entry]): Locked => [packageOf(key), JSON.stringify(tableOf(entry).resolution)],
    ),
    // What follows a version in parentheses is its peers, which change with other packages.
    ...uses.map(([name, use]): Locked => [name, String(tableOf(use).version ?? use).replace(/\((?!patch_hash).*/, "")]),
  ];
};

const yarnLock = (text: string): Locked[] =>
  text
    .split(/\r?\n(?=\S)/)
    .map((block) => [packageOf(block), (block.match(/^ {2}(version|resol|integrity|checksum).*/gm) ?? []).join()]);

const bunLock = (text: string): Locked[] =>
  Array.from(text.matchAll(/^ {4}"([^"]+)": \[(.*)\],?\r?$/gm), ([, path = "", entry = ""]) => [
    namesIn(path).at(-1) ?? "",
    entry.replace(/\{.*\}/, ""),
  ]);

/**
 * Whether the lockfile changes what runs the tests. A test runner's resolution may not change at all. A runner's
 * dependency, or a package that tests import, may be bumped but must still come from the registry.
 */
const lockAltersRunner =
  (read: (text: string) => Locked[]) =>
  (before: string, after: string, { testsImport }: Pick<MergeContext, "testsImport">) => {
    const [old, now] = [before, after].map((text) => groupBy(read(text), ([name]) => name));
    const resolutions = (entries: Locked[] = []) => new Set(entries.map(([, resolution]) => resolution));
    return [...(old ?? [])].some(([name, entries]) => {
      const [was, is] = [resolutions(entries), resolutions(now?.get(name))];
      const added = [...is].filter((resolution) => !was.has(resolution));
      const isForeign = (resolution: string) =>
        /\b(file|link|git\S*):|"(tarball|directory)"/.test(resolution) ||
        (/https?:/.test(resolution) && !resolution.includes(`/${name}/-/`));
      if (!isRunner(name))
        return (RUNNER_PART.test(name) || (testsImport(name) && ![...was].some(isForeign))) && added.some(isForeign);
      // Other packages bring their own versions of Jest's utilities, such as jest-worker.
      const isUtility = /^(jest-|@jest\/)/.test(name) && !added.some(isForeign);
      return [...was].some((resolution) => !is.has(resolution)) || (added.length > 0 && !isUtility);
    });
  };

export const node: Ecosystem = {
  packageFile: /(^|\/)package\.json$/,
  manifests: [
    [/(^|\/)package\.json$/, packageJson],
    [/(^|\/)pnpm-workspace\.yaml$/, pnpmWorkspace],
  ],
  locks: [
    [/(^|\/)(package-lock|npm-shrinkwrap)\.json$/, lockAltersRunner(npmLock)],
    [/(^|\/)pnpm-lock\.yaml$/, lockAltersRunner(pnpmLock)],
    [/(^|\/)yarn\.lock$/, lockAltersRunner(yarnLock)],
    [/(^|\/)bun\.lock$/, lockAltersRunner(bunLock)],
    // A binary lockfile cannot be read, so it may alter anything.
    [/(^|\/)bun\.lockb$/, () => true],
    [
      /(^|\/)patches\/[^/]*([@+]|-npm-)[^/]*\.patch$/,
      (_before, _after, { path }) =>
        touchesRunner(
          nameOf(path)
            .replace(/^(@[^+_]+)(\+|__)/, "$1/")
            .replace(/-npm-.*/, ""),
          ".patch",
        ),
    ],
  ],
};
