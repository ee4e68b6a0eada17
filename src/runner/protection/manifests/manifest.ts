import { isDeepStrictEqual } from "node:util";
import { parse, stringify } from "smol-toml";

/** The files in which one kind of package manager keeps dependencies. */
export interface Ecosystem {
  /** The merge for each pattern of manifest paths. A merge throws if it cannot parse a file. */
  manifests: [RegExp, Merge][];
  /** The manifest that makes a folder a package. */
  packageFile?: RegExp;
  /** Lockfiles and other files that say what is installed, each with a predicate: does the edit alter the runner? */
  locks?: [RegExp, (before: string, after: string, context: Pick<MergeContext, "path" | "testsImport">) => boolean][];
}

/** Returns the base's manifest with the change's dependencies. `before` is "" for a new one. */
export type Merge = (before: string, after: string, context: MergeContext) => string;

export interface MergeContext {
  path: string;
  /** Whether the dependencies must stay the base's, to match its lockfile. */
  frozen: boolean;
  /** Records that a dependency was not taken from the change, so that the change's lockfile no longer matches. */
  heldBack(): void;
  /** Whether the base's tests import a package. */
  testsImport(name: string): boolean;
  /** Whether an entry swaps in a folder, patch or other package for one that the base owns or its tests import. */
  isStandIn(name: string, entry: unknown): boolean;
  isTest(path: string): boolean;
  /** Whether the change deleted a file, or a whole folder that held no tests. The path is relative to the manifest. */
  isGone(path: string): boolean;
}

export type Table = Record<string, unknown>;

export const isTable = (value: unknown): value is Table =>
  typeof value === "object" && !!value && !Array.isArray(value);
export const tableOf = (value: unknown): Table => (isTable(value) ? value : {});
export const listOf = (value: unknown): unknown[] => (Array.isArray(value) ? value : []);
export const same = (a: unknown, b: unknown) => isDeepStrictEqual(structuredClone(a), structuredClone(b));

/** Whether a dependency comes from anywhere but a registry's release of its own name. */
export const comesFromElsewhere = (entry: unknown) =>
  typeof entry === "string"
    ? /(^|@\s*)(file|link|portal|patch|npm|git\S*|https?):|^(-e\s+)?\.{0,2}\/|\.patch$/.test(entry)
    : ["path", "git", "url", "package"].some((key) => key in tableOf(entry));

export const valueAt = (table: unknown, path: string[]) => path.reduce((value, key) => tableOf(value)[key], table);

/** Sets a nested value. `undefined` removes it, with the tables that this leaves empty. */
export function setAt(table: Table, [key = "", ...rest]: string[], value: unknown): void {
  if (value === undefined && valueAt(table, [key, ...rest]) === undefined) return;
  if (rest.length) {
    const inner = tableOf(table[key]);
    setAt(inner, rest, value);
    setAt(table, [key], Object.keys(inner).length ? inner : undefined);
  } else if (value === undefined) delete table[key];
  else table[key] = value;
}

/** Copies the values at dotted paths. */
export function copy(from: Table, to: Table, paths: string[]): void {
  for (const path of paths) setAt(to, path.split("."), valueAt(from, path.split(".")));
}

/** The change's list, with the entries of the base's that it dropped. */
export function union(before: unknown, after: unknown): unknown {
  const dropped = listOf(before).filter((entry) => !listOf(after).includes(entry));
  return dropped.length ? [...listOf(after), ...dropped] : after;
}

/** The change's table of dependencies, with the base's entries for runners and for what its tests still need. */
export function mergeEntries(
  before: unknown,
  after: unknown,
  isRunner: (name: string, value: unknown) => boolean,
  context: MergeContext,
): unknown {
  if (context.frozen) return before;
  const [old, now] = [tableOf(before), tableOf(after)];
  const kept = Object.keys({ ...old, ...now }).filter(
    (name) =>
      !same(old[name], now[name]) &&
      (isRunner(name, old[name]) ||
        isRunner(name, now[name]) ||
        (context.isStandIn(name, now[name]) && !context.isStandIn(name, old[name])) ||
        (now[name] === undefined && context.testsImport(name))),
  );
  if (kept.length === 0) return after;
  context.heldBack();
  const merged = { ...now };
  for (const name of kept) setAt(merged, [name], old[name]);
  return Object.keys(merged).length ? merged : before && merged;
}

/** Like `mergeEntries`, for dependencies in a list. `nameOf` gives an entry's name. */
export function mergeList<Entry>(
  before: Entry[],
  after: Entry[],
  { nameOf, isRunner }: { nameOf(entry: Entry): string; isRunner(name: string): boolean },
  context: MergeContext,
): Entry[] {
  if (context.frozen) return before;
  const present = new Set(after.map(nameOf));
  const replaced = new Set(after.filter((entry) => context.isStandIn(nameOf(entry), entry)).map(nameOf));
  const isKept = (entry: Entry) =>
    isRunner(nameOf(entry)) ||
    replaced.has(nameOf(entry)) ||
    (!present.has(nameOf(entry)) && context.testsImport(nameOf(entry)));
  const sorted = (entries: Entry[]) =>
    entries
      .filter(isKept)
      .map((entry) => JSON.stringify(entry).replace(/\s|\\[nrt]/g, ""))
      .sort();
  if (same(sorted(before), sorted(after))) return after;
  context.heldBack();
  return [...after.filter((entry) => !isKept(entry)), ...before.filter(isKept)];
}

interface Format {
  parse(text: string): unknown;
  stringify(value: Table): string;
}

export const TOML: Format = { parse, stringify };

/** Makes a `Merge` from a merge of parsed files. If the result equals an input, that input's text is returned. */
export const structured =
  (format: Format, merge: (before: Table, after: Table, context: MergeContext & { isNew: boolean }) => Table): Merge =>
  (before, after, context) => {
    const read = (text: string) => (text.trim() ? tableOf(format.parse(text)) : {});
    const merged = merge(read(before), read(after), { ...context, isNew: before === "" });
    return same(merged, read(after)) ? after : same(merged, read(before)) ? before : format.stringify(merged);
  };

/** The entries of the packages that `isRunner` picks, in a lockfile that is a TOML list of packages. */
export const lockedPackages = (text: string, isRunner: (name: string) => boolean) =>
  listOf(parse(text).package)
    .map(tableOf)
    .filter(({ name }) => isRunner(String(name)))
    .map(({ name, version, source, checksum, sdist, wheels, files }) => ({
      name,
      version,
      source,
      checksum,
      hashes: [sdist, ...listOf(wheels), ...listOf(files)].map((file) => tableOf(file).hash).sort(),
    }));
