import { groupBy, subtract } from "../../platform/collections.ts";
import { languageOf } from "../languages/index.ts";
import type { Doc, Item, Outline } from "../languages/language.ts";
import { applyEdits, type Edit, type Span } from "../languages/syntax.ts";
import { type Edits, encodeLike, readTexts, type TreeChange } from "./change.ts";
import { editedDocuments } from "./documents.ts";
import { isTestItem, outlineOf } from "./outline.ts";

/** Puts the base's inline tests into the change's source files. */

type Version = Outline & { text: string };

interface Pair {
  path: string;
  before: Version;
  after: Version;
}

/** The code of the tests that left one file or scope and arrived, unchanged, in another. */
type Moved = Set<string>;

const NOTHING: Version = { text: "", items: [], scopes: new Map(), docs: [], switches: [] };
const slice = ({ text }: Version, { start, end }: Span) => text.slice(start, end);
const placeOf = ({ scope, key }: Item) => `${scope}\0${key}`;
const testsOf = ({ items }: Version) => items.filter(isTestItem);
const withMembers = (items: Item[]): Item[] => items.flatMap((item) => [item, ...(item.members ?? [])]);
const remove = ({ start, end }: Span): Edit => ({ start, end, text: "" });

/** Imports that the change moved from product code into its test module, which the base's module relies on. */
function lostImports({ before, after }: Pair, old: Item, now: Item | undefined): string {
  const names = (version: Version) =>
    version.items.flatMap(({ scope, imports, key }) =>
      scope === old.scope ? [...(imports?.keys() ?? [key.replace(/^\w+ /, "")])] : [],
    );
  const [had, has] = [names(before), names(after)];
  return (now?.members ?? [])
    .flatMap(({ imports }) => [...(imports ?? [])])
    .flatMap(([name, declaration]) => (had.includes(name) && !has.includes(name) ? `\n${declaration}` : []))
    .join("");
}

function itemEdits(pair: Pair, moved: Moved, known: Set<string>): Edit[] {
  const { before, after } = pair;
  const edits: Edit[] = [];
  const [earlier, later] = [groupBy(before.items, placeOf), groupBy(after.items, placeOf)];
  const used = new Set<Item>();
  const stayed = new Set(withMembers(testsOf(after)).map(({ code }) => code));
  const left = ({ role, code }: Item) => role === "test" && moved.has(code) && !stayed.has(code);

  for (const old of testsOf(before)) {
    const twins = (earlier.get(placeOf(old)) ?? []).filter((item) => !isTestItem(item));
    const candidates = (later.get(placeOf(old)) ?? []).filter((item) => !used.has(item));
    const now =
      candidates.find(({ code }) => code === old.code) ??
      candidates.find(isTestItem) ??
      candidates.find(({ code }) => !twins.some((twin) => twin.code === code));
    if (now) used.add(now);
    if (now?.code === old.code || (!now && moved.has(old.code) && old.role === "test")) continue;
    // Test-only code that became product code is still available to the tests.
    if (old.role === "support" && now?.role === "code") continue;
    const imported = (name: string) =>
      after.items.some((item) => item.scope === old.scope && !isTestItem(item) && item.imports?.has(name));
    if (!now && old.imports?.size && [...old.imports.keys()].every(imported)) continue;

    // A module that now has a file of its own is put back whole, which leaves that file unused.
    const gone = now?.file === undefined ? (old.members ?? []).filter(left) : [];
    if (!now && gone.length && old.members?.every((member) => member.role !== "test" || left(member))) continue;
    const cuts = gone.map(({ start, end }) => remove({ start: start - old.start, end: end - old.start }));
    const text = applyEdits(slice(before, old), cuts) + lostImports(pair, old, now);
    const end = after.scopes.get(old.scope);
    if (now) edits.push({ start: now.start, end: now.end, text });
    else if (old.key === "file") edits.push({ start: 0, end: after.text.length, text });
    else if (end !== undefined) edits.push({ start: end, end, text: `\n${text}\n` });
    else {
      const whole = old.header ? `#[cfg(test)]\n${old.header}{\n${text}\n}` : text;
      edits.push({ start: after.text.length, end: after.text.length, text: `\n${whole}\n` });
    }
  }

  for (const now of testsOf(after).filter((item) => !used.has(item) && !moved.has(item.code))) {
    const wasProduct = earlier.get(placeOf(now))?.every((item) => !isTestItem(item));
    // Keep private product code that became test-only.
    if (now.role === "support" && wasProduct && !now.exported && later.get(placeOf(now))?.length === 1) continue;
    const members = now.members ?? [];
    const arrived = members.some(({ role, code }) => role === "test" && moved.has(code));
    const isNew = ({ role, code, imports }: Item) =>
      role === "test" ? !moved.has(code) : !imports && !known.has(code);
    edits.push(...(arrived ? members.filter(isNew) : [now]).map(remove));
  }
  return edits;
}

const examplesOf = ({ examples }: Doc) => examples.join("\0");

function docEdits(
  { before, after }: Pair,
  elsewhere: Map<string, { doc: Doc; text: string }[]>,
  known: Set<string>,
): Edit[] {
  const ownerOf = ({ scope, owner }: Doc) => `${scope}\0${owner}`;
  const earlier = groupBy(before.docs, ownerOf);
  return after.docs.flatMap((now): Edit[] => {
    const same = earlier.get(ownerOf(now)) ?? [];
    const [own] = same.splice(
      Math.max(
        0,
        same.findIndex((doc) => examplesOf(doc) === examplesOf(now)),
      ),
      1,
    );
    if (examplesOf(now) === (own ? examplesOf(own) : undefined)) return [];
    if (!own?.examples.length && now.examples.length && now.examples.every((example) => known.has(example))) return [];
    const old = own ? { doc: own, text: slice(before, own) } : elsewhere.get(now.owner)?.shift();
    const text = old?.doc.examples.length ? old.text + now.separator : now.prose;
    return text === slice(after, now) ? [] : [{ start: now.start, end: now.end, text }];
  });
}

/** The changed files that may hold inline tests. A new file is paired with the deleted one that it most resembles. */
async function pairsOf({ base, delivered }: TreeChange, paths: string[]) {
  const capable = paths.filter((path) => languageOf(path)?.inline);
  const [olds, news] = await Promise.all([readTexts(base, capable), readTexts(delivered, capable)]);
  const hinted = (path: string, text = "") => !!languageOf(path)?.inline?.hint.test(text);
  const versionOf = async (path: string, text?: string) =>
    text === undefined ? NOTHING : { text, ...(await outlineOf(path, text)) };
  const linesOf = (text = "") => new Set(text.match(/\S.{8,}/g));
  const deleted = new Map(
    [...olds]
      .filter(([path, text]) => !news.has(path) && hinted(path, text))
      .map(([path, text]) => [path, linesOf(text)]),
  );

  const pairs: Pair[] = [];
  for (const [path, text] of news) {
    let origin = path;
    let best = 0.5;
    const lines = olds.has(path) || deleted.size === 0 ? [] : [...linesOf(text)];
    for (const [candidate, theirs] of deleted) {
      const share = lines.filter((line) => theirs.has(line)).length / Math.max(lines.length, theirs.size);
      if (share >= best && languageOf(candidate) === languageOf(path)) [origin, best] = [candidate, share];
    }
    deleted.delete(origin);
    if (olds.get(origin) === text || !(hinted(path, text) || hinted(path, olds.get(origin)))) continue;
    pairs.push({ path, before: await versionOf(origin, olds.get(origin)), after: await versionOf(path, text) });
  }
  for (const path of deleted.keys())
    pairs.push({ path, before: await versionOf(path, olds.get(path)), after: NOTHING });
  return pairs;
}

/** The edits that restore the base's inline tests in `paths`, which are otherwise taken from the change. */
export async function inlineEdits(change: TreeChange, paths: string[]): Promise<Edits> {
  const pairs = await pairsOf(change, paths);
  const located = (side: "before" | "after") =>
    pairs.flatMap((pair) =>
      withMembers(testsOf(pair[side])).map(({ scope, code }) => ({ code, at: `${pair.path}\0${scope}\0${code}` })),
    );
  const [olds, news] = [located("before"), located("after")];
  const departed = new Set(subtract(olds, news, ({ at }) => at).map(({ code }) => code));
  const moved = new Set(subtract(news, olds, ({ at }) => at).flatMap(({ code }) => (departed.has(code) ? code : [])));
  const known = new Set([
    ...olds.map(({ code }) => code),
    ...pairs.flatMap(({ before }) => before.docs.flatMap(({ examples }) => examples)),
  ]);

  // Doctests whose item left its place, by the item's name.
  const orphans = pairs.flatMap(({ before, after }) =>
    subtract(before.docs, after.docs, ({ scope, owner }) => `${scope}\0${owner}`)
      .filter(({ owner, examples }) => owner && examples.length)
      .map((doc) => ({ doc, text: slice(before, doc) })),
  );
  const elsewhere = groupBy(orphans, ({ doc }) => doc.owner);
  const switches = (side: "before" | "after") => pairs.flatMap((pair) => pair[side].switches);
  const newSwitches = new Set(subtract(switches("after"), switches("before"), ({ key }) => key).map(({ key }) => key));

  const edits: Edits = new Map((await editedDocuments(change, paths)).map((path) => [path, "base"]));
  for (const pair of pairs.filter(({ after }) => after !== NOTHING)) {
    const { text, switches } = pair.after;
    const spliced = applyEdits(text, [
      ...itemEdits(pair, moved, known),
      ...docEdits(pair, elsewhere, known),
      ...switches.filter(({ key }) => newSwitches.has(key)),
    ]);
    if (spliced !== text) edits.set(pair.path, await encodeLike(change.delivered, pair.path, spliced));
  }
  return edits;
}
