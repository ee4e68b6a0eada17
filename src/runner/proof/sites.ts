import { groupBy } from "../../platform/collections.ts";
import { isFunction } from "../languages/shapes.ts";
import { type ChangedFile, type Line, textOfLine } from "./changed-code.ts";
import { deletedGuards } from "./guards.ts";
import { type MutationSite, sitesOf } from "./mutants.ts";

/** A change's mutants taken together: which to try, and in what order. */

/** Drops sites on moved lines (three in a row that are also removed somewhere), unless no others are left. */
function withoutMoved(sites: MutationSite[], files: ChangedFile[]): MutationSite[] {
  const triples = (lines: Line[]) => lines.slice(2).map((_, at) => lines.slice(at, at + 3));
  const keyOf = (lines: Line[]) => lines.map(textOfLine).join("\n");
  const removed = new Set(files.flatMap(({ hunks }) => hunks.flatMap((hunk) => triples(hunk.removed).map(keyOf))));
  const moved = new Set(
    files.flatMap(({ path, hunks }) =>
      hunks
        .flatMap(({ added }) => triples(added).filter((lines) => removed.has(keyOf(lines))))
        .flatMap((lines) => lines.map(({ number }) => `${number} ${path}`)),
    ),
  );
  const written = sites.filter(({ line, file }) => !moved.has(`${line} ${file.path}`));
  return written.length > 0 ? written : sites;
}

const EXPORTS = /^((module \. )?exports?|__all__|import|from|use|pub (use|mod))\b/;

/** Whether a change only adds functions. A test may then fail without it merely because a function is missing. */
export function onlyAddsFunctions(sites: MutationSite[], files: ChangedFile[]): boolean {
  const isExport = (line: Line | undefined) => !!line && EXPORTS.test(textOfLine(line));
  const isInNewFunction = ({ hunk: { added }, line, mutations: [first] }: MutationSite) => {
    const around = first ? [first.node, ...first.node.ancestors()].filter(isFunction) : [];
    const outermost = around.at(-1);
    if (!outermost) return isExport(added.find(({ number }) => number === line));
    return outermost.start >= (added[0]?.tokens[0]?.start ?? 0);
  };
  const removed = files.flatMap(({ hunks }) => hunks.flatMap((hunk) => hunk.removed));
  return sites.length > 0 && removed.every(isExport) && sites.every(isInNewFunction);
}

/** Takes one from each list in turn. */
const interleave = <Value>(lists: Value[][]) =>
  lists
    .flatMap((list) => list.map((value, round) => ({ value, round })))
    .sort((a, b) => a.round - b.round)
    .map(({ value }) => value);

/** Sites in the order in which to try them: spread over the files, their hunks, and the length of each hunk. */
function spread(sites: MutationSite[]): MutationSite[] {
  const reversedBits = (at: number) => Number.parseInt([...at.toString(2).padStart(16, "0")].reverse().join(""), 2);
  const scattered = (list: MutationSite[]) =>
    list
      .map((site, at) => ({ site, key: reversedBits(at) }))
      .sort((a, b) => a.key - b.key)
      .map(({ site }) => site);
  const files = [...groupBy(sites, ({ file }) => file.path).values()];
  const hunksOf = (own: MutationSite[]) => [...groupBy(own, ({ hunk }) => `${hunk.first?.number}`).values()];
  return interleave(files.map((own) => interleave(hunksOf(own).map(scattered))));
}

/** A change's mutants, one for a line, in the order in which to try them. */
export function sitesIn(files: ChangedFile[]): MutationSite[] {
  const guards = deletedGuards(files);
  const isFree = (site: MutationSite) => !guards.some(({ file, line }) => file === site.file && line === site.line);
  return spread([...guards, ...withoutMoved(files.flatMap(sitesOf), files).filter(isFree)]);
}
