import type { Pass } from "../protocol/evidence.ts";
import type { FileDiff, Review } from "../protocol/review.ts";
import type { Proof } from "../receipts/proof.ts";
import { checkPassed, passFor, setupFailed } from "./passes.ts";

/** Lays out a change for review. The run's page, the terminal and the pull request's summary all show these rows. */

/** What fails under the base's tests: the tests, or else the output of the check. */
export function reviewFailures(passes: Pass[]): Review["failures"] {
  const failuresIn = (pass: Pass | undefined) => {
    if (pass?.setup && setupFailed(pass)) return [{ name: "setup", message: pass.setup.excerpt ?? "" }];
    return (pass?.checks ?? [])
      .filter((check) => !checkPassed(check))
      .flatMap(({ failing, label, excerpt = "" }) =>
        failing.length > 0
          ? failing.map(({ name, message }) => ({ name, message: message || excerpt }))
          : { name: label, message: excerpt },
      );
  };
  const failures = failuresIn(passFor({ passes }, "base_tests"));
  return failures.length > 0 ? failures : failuresIn(passFor({ passes }, "known_tests"));
}

export interface Row {
  sign: "+" | "-" | " ";
  /** Its number in the base, and in the change. */
  before: number | null;
  after: number | null;
  text: string;
  marks: { kind: "survivor" | "suspect"; text: string }[];
}

/** Escapes invisible characters, which could hide or reorder code. */
const visible = (text: string) =>
  text.replace(/[^\P{C}\t]/gu, (hidden) => `\\u{${hidden.codePointAt(0)?.toString(16)}}`);

export const titleOf = ({ path, from, status }: FileDiff) =>
  visible(from ? `${from} → ${path}` : status === "edited" ? path : `${path} (${status})`);

/** A file's hunks as numbered rows, with the proof's remarks on their lines. */
export function rowsOf({ path, hunks }: FileDiff, proof: Proof | null): Row[][] {
  const marks = [
    ...(proof?.suspects ?? []).map((at) => ({ at, kind: "suspect" as const, text: `Suspect: it ${at.why}.` })),
    ...(proof?.survivors ?? []).map((at) => ({ at, kind: "survivor" as const, text: `Not tested: ${at.change}.` })),
  ].filter(({ at }) => at.path === path);
  return hunks.map(({ oldStart, newStart, lines }) => {
    let [old, now] = [oldStart, newStart];
    return lines.map((line): Row => {
      const sign = line[0] as Row["sign"];
      const [before, after] = [sign === "+" ? null : old++, sign === "-" ? null : now++];
      return { sign, before, after, text: visible(line.slice(1)), marks: marks.filter(({ at }) => at.line === after) };
    });
  });
}

function rangeOf(rows: Row[], side: "before" | "after"): string {
  const numbers = rows.flatMap((row) => row[side] ?? []);
  return `${numbers[0] ?? 0},${numbers.length}`;
}

/** A file's diff as text, in the form that `git diff` has, with a line that begins with "!" under each marked one. */
export function diffText(file: FileDiff, proof: Proof | null): string {
  const hunks = rowsOf(file, proof).flatMap((rows) => [
    `@@ -${rangeOf(rows, "before")} +${rangeOf(rows, "after")} @@`,
    ...rows.flatMap(({ sign, text, marks }) => [sign + text, ...marks.map((mark) => `! ^ ${mark.text}`)]),
  ]);
  return [...hunks, ...(file.note ? [file.note] : [])].join("\n");
}

/** Splits a review's files into protected ones and source. The former, and the failures they hide, are read first. */
export function partsOf({ files, changedCount }: Review) {
  const all = files ?? [];
  return {
    guarded: all.filter((file) => file.protected),
    source: all.filter((file) => !file.protected),
    /** Whether part of the change is not shown, so that `command` is needed to see all of it. */
    isPartial:
      all.length + all.filter(({ from }) => from).length < changedCount ||
      all.some(({ note }) => /not shown|Too large/.test(note ?? "")),
  };
}

export const HEADINGS = {
  guarded: "Tests and other protected files",
  failures: "What fails under the base's tests",
  source: "Source",
};
