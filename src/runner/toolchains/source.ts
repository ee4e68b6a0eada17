import { posix } from "node:path";
import type { TreeFiles } from "../tree-files.ts";

/** Where a tree keeps its code, as against its tests and its tools. */

export const DOCS = [
  "**/*.md",
  "docs/**",
  "{LICEN[CS]E,COPYING,NOTICE,CHANGELOG,CHANGES,README}{,.txt,.rst,-MIT,-APACHE}",
  ".changeset/**",
  ".github/**",
];

/** Folders of tests, and of the data and helpers that tests use. */
const TEST_FOLDER =
  /^(__)?(tests?|e2e|fixtures?|mocks?|(?<=__)snapshots|testdata|test[-_]?(data|utils?|helpers?|support|fixtures|cases|lib))(__)?$/i;
/** Names that mean tests or tools at the top of a package, though deeper down they are often the product. */
const NOT_SOURCE = /^(\..*|specs?|testing|cypress|playwright|config|node_modules|(integration|unit)([-_]?tests?)?|t)$/i;
const TEST_FILE = /[._-](test|spec)(-d)?\.\w+$|^(tests?|conftest)[._-]/;

/** A package's folder as a pattern that covers its siblings too: `packages/core` is `packages/*`. */
export const withSiblings = (folder: string) => (folder.includes("/") ? `${posix.dirname(folder)}/*` : folder);

/** The folders that hold a file of this name. */
export const foldersWith = (files: TreeFiles, name: string) =>
  files.paths.filter((path) => path === name || path.endsWith(`/${name}`)).map((path) => posix.dirname(path));

export const isInTests = (path: string) => path.split("/").some((name) => TEST_FOLDER.test(name));

/** Patterns for the folders of tests, fixtures and helpers that this tree has. `source` may reach into them. */
export function testFolders(files: TreeFiles): string[] {
  const names = files.paths.flatMap(
    (path) =>
      path
        .split("/")
        .slice(0, -1)
        .find((name) => TEST_FOLDER.test(name)) ?? [],
  );
  return [...new Set(names)].map((name) => `**/${name}/**`);
}

interface Language {
  /** The extensions of its code. */
  code: RegExp;
  /** The file that marks the top of a package. Without one, the tree is one package. */
  manifest?: string;
  /** Files at the top of a package that configure tools. */
  tooling?: RegExp;
  /** Files that the checks execute. Their folder holds tools, unless it is one of `usual`. */
  executed?: string[];
  /** Source folders, whether or not the tree has them yet. */
  usual: string[];
}

/** Detects `source` patterns: each package's top-level folders with code, and `*.ext` for code at its top level. */
export function sourceOf(files: TreeFiles, { code, manifest, tooling, executed = [], usual }: Language): string[] {
  const packages = new Set(manifest ? foldersWith(files, manifest) : []);
  const place = (path: string) => {
    let root = posix.dirname(path);
    while (root !== "." && !packages.has(root)) root = posix.dirname(root);
    const [top = "", ...below] = (root === "." ? path : path.slice(root.length + 1)).split("/");
    const pattern = posix.join(withSiblings(root), below.length > 0 ? `${top}/**` : `*${posix.extname(top)}`);
    return { root, top, pattern, atTop: below.length === 0 };
  };
  const tools = new Set(
    executed.map(place).flatMap(({ top, atTop, pattern }) => (atTop || usual.includes(top) ? [] : pattern)),
  );
  const patterns = new Set(usual.map((folder) => `${folder}/**`));
  for (const path of files.paths) {
    if (!code.test(path) || isInTests(path) || TEST_FILE.test(posix.basename(path)) || executed.includes(path))
      continue;
    const { root, top, pattern, atTop } = place(path);
    if (root !== "." && NOT_SOURCE.test(root.split("/")[0] as string)) continue;
    if (!(atTop ? top.startsWith(".") || tooling?.test(top) : NOT_SOURCE.test(top) || tools.has(pattern)))
      patterns.add(pattern);
  }
  // A pattern is trimmed when it is read, which would change a name that begins with a space.
  return [...patterns].map((pattern) => pattern.replace(/^\s/, "./$&"));
}
