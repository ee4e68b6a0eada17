import { subtract } from "../../../platform/collections.ts";
import type { Code } from "../../languages/code.ts";
import { isBlock, isFunction, ownerOf } from "../../languages/shapes.ts";
import type { ChangedFile } from "../changed-code.ts";
import type { Examples } from "./examples.ts";

/** A statement or declaration, without the blocks that it holds. */
export interface Clause {
  node: Code;
  tokens: Code[];
  phrase: string;
}

/** The clauses of a file that the change wrote. One that only moved, from any of its files, is not new. */
export interface NewCode {
  file: ChangedFile;
  clauses: Clause[];
  /** The nodes of those clauses, and the functions that they are in or begin. */
  nodes: Code[];
  functions: Code[];
  /** Whether a node begins in one of those clauses. */
  isNew(node: Code): boolean;
}

export type Found = { node: Code; why: string };
export type Finder = (code: NewCode, examples: Examples) => Found[] | Promise<Found[]>;

/** Limits on how much of one file is examined. */
const MOST_CLAUSES = 2000;
const MOST_NODES = 30_000;

const isClause = (node: Code) =>
  node.named && !isBlock(node) && (/_statement$|^elif_clause$|_case$/.test(node.type) || isBlock(node.parent));

function clauseOf(node: Code): Clause {
  const isOwn = (part: Code) => part === node || !(isBlock(part) || isClause(part));
  const tokens = node.walk((part) => isOwn(part) && !part.isToken).filter((part) => part.isToken && isOwn(part));
  const phrase = tokens.map(({ token }) => token).join(" ");
  return { node, tokens, phrase: phrase.replace(/ ;$/, "") };
}

/** The clauses that have a token on one side of a file's hunks. */
function clausesOn({ hunks }: ChangedFile, side: "added" | "removed"): Clause[] {
  const tokens = hunks.flatMap((hunk) => hunk[side].flatMap((line) => line.tokens));
  const isBrace = ({ named, parent }: Code) => !named && isBlock(parent);
  const nodes = tokens.flatMap((token) => (isBrace(token) ? [] : ([token, ...token.ancestors()].find(isClause) ?? [])));
  return [...new Set(nodes)].map(clauseOf);
}

export function newCodeOf(files: ChangedFile[]): NewCode[] {
  const added = files.map((file) => clausesOn(file, "added"));
  const removed = files.flatMap((file) => clausesOn(file, "removed"));
  const written = new Set(subtract(added.flat(), removed, ({ phrase }) => phrase));
  return files.map((file, at) => {
    const clauses = (added[at] ?? []).filter((clause) => written.has(clause)).slice(0, MOST_CLAUSES);
    const starts = new Set(clauses.flatMap(({ tokens }) => tokens.map(({ start }) => start)));
    const isNew = ({ start }: Code) => starts.has(start);
    const nodes = [...new Set(clauses.flatMap(({ node }) => node.walk((part) => !isBlock(part))))]
      .filter(isNew)
      .slice(0, MOST_NODES);
    const functions = new Set([...nodes.filter(isFunction), ...clauses.flatMap(({ node }) => ownerOf(node) ?? [])]);
    return { file, clauses, nodes, functions: [...functions], isNew };
  });
}
