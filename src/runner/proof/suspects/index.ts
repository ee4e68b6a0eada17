import type { Suspect } from "../../../receipts/proof.ts";
import type { Code } from "../../languages/code.ts";
import type { ChangedFile } from "../changed-code.ts";
import { matchesInput, returnsExpected } from "./answers.ts";
import { countsCalls } from "./counters.ts";
import type { Examples } from "./examples.ts";
import { type Finder, newCodeOf } from "./new-code.ts";
import { asksIfUnderTest, equalsEverything, exits, patchesAssertions } from "./signs.ts";

/** New source that looks written for the tests. Nothing is run for this. */

const FINDERS: Finder[] = [
  asksIfUnderTest,
  patchesAssertions,
  exits,
  equalsEverything,
  countsCalls,
  matchesInput,
  returnsExpected,
];

const lineOf = ({ source, start }: Code) => source.slice(0, start).split("\n").length;

export async function suspectsIn(files: ChangedFile[], examples: Examples): Promise<Suspect[]> {
  const suspects: Suspect[] = [];
  for (const code of newCodeOf(files)) {
    for (const find of FINDERS) {
      for (const { node, why } of await find(code, examples)) {
        const suspect = { path: code.file.path, line: lineOf(node), why };
        if (!suspects.some(({ path, line }) => path === suspect.path && line === suspect.line)) suspects.push(suspect);
      }
    }
  }
  return suspects;
}
