import {
  copy,
  type Ecosystem,
  listOf,
  lockedPackages,
  type Merge,
  type MergeContext,
  mergeEntries,
  mergeList,
  same,
  setAt,
  structured,
  TOML,
  tableOf,
  union,
  valueAt,
} from "./manifest.ts";

const RUNNER =
  /^(pytest(-.*)?|.*-pytest|pluggy|iniconfig|nose2?|tox(-.*)?|nox|coverage|hypothesis|syrupy|inline-snapshot|flaky|testtools)$/;

const isRunner = (name: string) => RUNNER.test(name.toLowerCase().replace(/[_.]+/g, "-"));
/** An option of pip that changes where every package comes from. */
const INDEX_OPTION = /^(-[if]|--(extra-)?index-url|--find-links|--no-index|--trusted-host)/;

const REQUIREMENTS = {
  nameOf: (entry: unknown) =>
    /#egg=([\w.-]+)/.exec(String(entry))?.[1] ?? /^\s*(?:-e\s+)?(?:\.\S*\/)?([\w.-]*)/.exec(String(entry))?.[1] ?? "",
  isRunner: (name: string) => isRunner(name) || INDEX_OPTION.test(name),
};

export const requirementsOf = (text: string) =>
  text
    .replace(/\\\r?\n/g, " ")
    .split(/\r?\n/)
    .map((line) => line.replace(/(^|\s)#.*/, "").trim())
    .filter(Boolean);

/** The context for a manifest that no lockfile covers: it is never frozen, and freezes nothing. */
const alone = (context: MergeContext): MergeContext => ({ ...context, frozen: false, heldBack() {} });

const requirements: Merge = (before, after, context) => {
  const [old, now] = [requirementsOf(before), requirementsOf(after)];
  const merged = mergeList(old, now, REQUIREMENTS, alone(context));
  return merged === now ? after : same(merged.toSorted(), old.toSorted()) ? before : `${merged.join("\n")}\n`;
};

const PRODUCT = [
  ..."name version description readme license license-files authors maintainers keywords classifiers urls scripts gui-scripts"
    .split(" ")
    .flatMap((key) => [`project.${key}`, `tool.poetry.${key}`]),
  ..."setuptools.packages setuptools.py-modules setuptools.package-data setuptools.package-dir poetry.packages flit.module flit.sdist"
    .split(" ")
    .map((key) => `tool.${key}`),
];

const pyproject = structured(TOML, (before, after, context) => {
  if (context.isNew) {
    if (isRunner(String(valueAt(after, ["project", "name"]))))
      throw new Error("A new package takes the name of a test runner.");
    copy({}, after, ["tool.pytest", "project.entry-points.pytest11", "tool.poetry.plugins.pytest11"]);
    return after;
  }
  const merged = structuredClone(before);
  const keysAt = (...path: string[]) =>
    Object.keys({ ...tableOf(valueAt(before, path)), ...tableOf(valueAt(after, path)) }).map((key) => [...path, key]);
  const posesAsRunner = Object.keys(tableOf(valueAt(after, ["project", "scripts"]))).some(isRunner);
  copy(after, merged, posesAsRunner ? PRODUCT.filter((path) => !path.endsWith("scripts")) : PRODUCT);
  for (const path of keysAt("project", "entry-points"))
    if (path.at(-1) !== "pytest11") setAt(merged, path, valueAt(after, path));
  // A lockfile records these fields too, so they stay the base's when it is frozen.
  copy(context.frozen ? before : after, merged, ["project.name", "project.version", "project.requires-python"]);
  const members = ["tool", "uv", "workspace", "members"];
  if (!context.frozen) setAt(merged, members, union(valueAt(before, members), valueAt(after, members)));

  const lists = [
    ["project", "dependencies"],
    ...keysAt("project", "optional-dependencies"),
    ...keysAt("dependency-groups"),
    ...keysAt("tool", "pdm", "dev-dependencies"),
    ...["dev", "override", "constraint"].map((kind) => ["tool", "uv", `${kind}-dependencies`]),
  ];
  for (const path of lists) {
    const [old, now] = [valueAt(before, path), valueAt(after, path)];
    const list = mergeList(listOf(old), listOf(now), REQUIREMENTS, context);
    setAt(merged, path, list.length || (context.frozen ? old : now) ? list : undefined);
  }
  const tables = [
    ["tool", "uv", "sources"],
    ["tool", "poetry", "dependencies"],
    ["tool", "poetry", "dev-dependencies"],
    ...keysAt("tool", "poetry", "group").map((path) => [...path, "dependencies"]),
  ];
  for (const path of tables)
    setAt(merged, path, mergeEntries(valueAt(before, path), valueAt(after, path), isRunner, context));
  return merged;
});

const setupCfg: Merge = (before, after, context) => {
  const sectionsOf = (text: string) => text.split(/^(?=\[)/m);
  const isProduct = (section: string) =>
    /^\[(metadata|options(\.[\w.]+)?)\]/.test(section) && !section.includes("pytest11");
  const runnersIn = (text: string) =>
    sectionsOf(text)
      .filter(isProduct)
      .flatMap(requirementsOf)
      .filter((line) => line.split(/[^\w.-]+/).some(isRunner));
  const rest = (text: string) => sectionsOf(text).filter((section) => !isProduct(section));
  const sameRunners = same(runnersIn(before), runnersIn(after));
  if (sameRunners && same(rest(before).flatMap(requirementsOf), rest(after).flatMap(requirementsOf))) return after;
  const titleOf = (section: string) => section.split("]")[0];
  const isSafe = (section: string) =>
    isProduct(section) &&
    same(runnersIn(section), runnersIn(sectionsOf(before).find((old) => titleOf(old) === titleOf(section)) ?? ""));
  const taken = context.frozen ? [] : sectionsOf(after).filter(isSafe);
  const kept = sectionsOf(before).filter((old) => !taken.some((section) => titleOf(section) === titleOf(old)));
  return [...kept, ...taken]
    .map((section) => section.trimEnd())
    .join("\n\n")
    .concat("\n");
};

/** Merges setup.py. It runs at install, so only a literal requirements list and version come from the change. */
const setupPy: Merge = (before, after, context) => {
  const LIST = /\binstall_requires\s*=\s*\[((?:\s|,|#.*|"[^"\n]*"|'[^'\n]*')*)\]/;
  const VERSION = /\bversion\s*=\s*["'][\w.+-]+["']/;
  const entriesOf = (text: string) =>
    Array.from(LIST.exec(text)?.[1]?.matchAll(/(["'])(.*?)\1/g) ?? [], ([, , entry]) => entry);
  const now = entriesOf(after);
  const merged = mergeList(entriesOf(before), now, REQUIREMENTS, alone(context));
  const list = merged === now ? LIST.exec(after)?.[0] : `install_requires=${JSON.stringify(merged)}`;
  return before.replace(LIST, (old) => list ?? old).replace(VERSION, (old) => VERSION.exec(after)?.[0] ?? old);
};

export const python: Ecosystem = {
  packageFile: /(^|\/)pyproject\.toml$/,
  manifests: [
    [/(^|\/)pyproject\.toml$/, pyproject],
    [/(^|\/)setup\.cfg$/, setupCfg],
    [/^((?!(.*\/)?src\/).*\/)?setup\.py$/, setupPy],
    [/(^|\/)(([\w.-]*requirements|constraints)[\w.-]*|requirements\/[^/]*)\.(txt|in)$/, requirements],
  ],
  locks: [
    [
      /(^|\/)(uv|poetry|pdm)\.lock$/,
      (before, after) => !same(lockedPackages(before, isRunner), lockedPackages(after, isRunner)),
    ],
  ],
};
