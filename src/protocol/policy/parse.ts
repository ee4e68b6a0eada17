import { Buffer } from "node:buffer";
import { type Document, isMap, isNode, isScalar, LineCounter, parseDocument } from "yaml";
import type { z } from "zod";
import { messageOf, Problem } from "../../platform/errors.ts";
import { checkNesting } from "../../platform/limits.ts";
import { Compiler, type Path, type PolicyMistake } from "./compile.ts";
import { KEYS, PolicySource } from "./format.ts";
import type { Policy } from "./model.ts";

const MOST_POLICY_BYTES = 512 * 1024;
const MISTAKES_SHOWN = 20;

function editDistance(a: string, b: string): number {
  let row = Array.from({ length: b.length + 1 }, (_, at) => at);
  for (const [index, char] of [...a].entries()) {
    const next = [index + 1];
    for (let at = 1; at <= b.length; at++) {
      next.push(
        Math.min(
          (row[at] as number) + 1,
          (next[at - 1] as number) + 1,
          (row[at - 1] as number) + Number(char !== b[at - 1]),
        ),
      );
    }
    row = next;
  }
  return row[b.length] as number;
}

export function didYouMean(given: string, known: readonly string[]): string {
  const distance = (word: string) => editDistance(given.slice(0, 100).toLowerCase(), word.toLowerCase());
  const [nearest] = known.filter((word) => word !== given).sort((a, b) => distance(a) - distance(b));
  return nearest && distance(nearest) <= Math.max(2, given.length / 3) ? ` Did you mean "${nearest}"?` : "";
}

function explain(issue: z.core.$ZodIssue): PolicyMistake[] {
  const { path } = issue;
  if (issue.code === "unrecognized_keys") {
    return issue.keys.slice(0, MISTAKES_SHOWN).map((key) => ({
      path: [...path, key],
      message: KEYS.includes(key)
        ? `"${key}" does not belong here. Check its indentation`
        : `unknown key "${key}".${didYouMean(key, KEYS) || " Remove it"}`,
    }));
  }
  if (issue.code !== "invalid_value" || path[0] === "version") return [{ path, message: issue.message }];
  const choices = issue.values.map(String);
  return [{ path, message: `must be one of ${choices.join(", ")}.${didYouMean(String(issue.input), choices)}` }];
}

/** The source offset of the node at `path` or, if there is none, of its nearest existing ancestor. */
function offsetOf(document: Document, path: Path): number {
  if (path.length === 0) return 0;
  const parent = document.getIn(path.slice(0, -1), true);
  const node = isMap(parent)
    ? parent.items.find(({ key }) => isScalar(key) && key.value === path.at(-1))?.key
    : document.getIn(path, true);
  return isNode(node) && node.range ? node.range[0] : offsetOf(document, path.slice(0, -1));
}

/** Reads a policy in either format, as JSON or YAML. Every mistake is refused with its line. */
export function parsePolicy(text: string): Policy {
  if (Buffer.byteLength(text) > MOST_POLICY_BYTES) {
    throw new Problem("too_large", `A policy is limited to ${MOST_POLICY_BYTES / 1024} KiB.`);
  }
  const lineCounter = new LineCounter();
  const refuse = (found: [offset: number, message: string][]) => {
    const lines = found
      .slice(0, MISTAKES_SHOWN)
      .map(([offset, message]) => `line ${Math.max(1, lineCounter.linePos(offset).line)}: ${message}`);
    return new Problem("invalid", `The policy has mistakes, so it was not taken.\n${lines.join("\n")}`);
  };
  const document = parseDocument(text, { lineCounter, prettyErrors: false, merge: true });
  const [syntax] = document.errors;
  if (syntax) throw refuse([[syntax.pos[0], syntax.message]]);
  let value: unknown;
  try {
    value = document.toJS();
    checkNesting(value);
  } catch (error) {
    throw refuse([[0, messageOf(error)]]);
  }
  const parsed = PolicySource.safeParse(value, { reportInput: true });
  const compiler = new Compiler();
  const policy = parsed.success ? compiler.compile(parsed.data) : null;
  const mistakes =
    parsed.error?.issues.slice(0, MISTAKES_SHOWN).flatMap(explain) ?? compiler.mistakes.slice(0, MISTAKES_SHOWN);
  if (policy && mistakes.length === 0) return policy;
  throw refuse(
    mistakes.map(({ path, message }) => [
      offsetOf(document, path),
      path.length ? `${path.join(".")}: ${message}` : message,
    ]),
  );
}
