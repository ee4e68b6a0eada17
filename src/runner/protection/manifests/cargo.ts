import {
  copy,
  type Ecosystem,
  listOf,
  lockedPackages,
  mergeEntries,
  same,
  setAt,
  structured,
  type Table,
  TOML,
  tableOf,
  union,
  valueAt,
} from "./manifest.ts";

const RUNNER =
  /^(insta|rstest|proptest|quickcheck|test-case|libtest-mimic|pretty.assertions|assert.(cmd|matches)|trybuild|snapbox|trycmd|expect-test|googletest|std|core|test)$/;
const isRunner = (name: string, entry?: unknown) => RUNNER.test(name) || RUNNER.test(String(tableOf(entry).package));

const TARGET_SETTINGS = ["test", "doctest", "harness", "required-features"];
const KEPT = [
  ..."test profile package.autotests package.autolib package.autobins package.build".split(" "),
  ...["workspace.default-members", "workspace.exclude"],
  ...TARGET_SETTINGS.map((key) => `lib.${key}`),
];

const cargoToml = structured(TOML, (before, after, context) => {
  if (context.isNew) {
    copy({}, after, ["test", "package.build"]);
    return after;
  }
  const merged: Table = structuredClone(after);
  copy(before, merged, KEPT);
  for (const kind of ["bin", "example"]) {
    for (const target of listOf(merged[kind]).map(tableOf)) {
      const old = listOf(before[kind])
        .map(tableOf)
        .find(({ name }) => name === target.name);
      copy(old ?? {}, target, old ? TARGET_SETTINGS : ["test", "harness"]);
    }
  }
  // Keep the base's default features: tests behind a feature run only while it is on.
  const isDefined = (feature: unknown) => String(feature) in tableOf(after.features);
  const defaults = listOf(valueAt(before, ["features", "default"])).filter(isDefined);
  setAt(merged, ["features", "default"], union(defaults, valueAt(after, ["features", "default"])));
  const members = ["workspace", "members"];
  const staying = listOf(valueAt(before, members)).filter((member) => !context.isGone(String(member)));
  setAt(merged, members, union(staying, valueAt(after, members)));

  const keysOf = (key: string) =>
    Object.keys({ ...tableOf(before[key]), ...tableOf(after[key]) }).map((name) => [key, name]);
  const tables = [[], ["workspace"], ...keysOf("target")].flatMap((owner) =>
    ["dependencies", "dev-dependencies", "build-dependencies"].map((key) => [...owner, key]),
  );
  const isStillThere = (name: string) => tables.some((path) => name in tableOf(valueAt(after, path)));
  const testsImport = (name: string) => context.testsImport(name) && !isStillThere(name);
  for (const path of [...tables, ...keysOf("patch"), ["replace"]]) {
    setAt(
      merged,
      path,
      mergeEntries(valueAt(before, path), valueAt(after, path), isRunner, { ...context, testsImport }),
    );
  }
  if (context.frozen)
    copy(before, merged, ["package.version", "workspace.package.version", "workspace.members", "features"]);
  return merged;
});

/** Whether the lockfile changes one of the base's test libraries. A new one is harmless until a test calls it. */
function lockAltersRunner(before: string, after: string): boolean {
  const old = lockedPackages(before, isRunner);
  return !same(
    old,
    lockedPackages(after, (name) => old.some((entry) => entry.name === name)),
  );
}

export const cargo: Ecosystem = {
  packageFile: /(^|\/)Cargo\.toml$/,
  manifests: [[/(^|\/)Cargo\.toml$/, cargoToml]],
  locks: [[/(^|\/)Cargo\.lock$/, lockAltersRunner]],
};
