import fc from "fast-check";
import { quote } from "shlex";
import { describe, expect, test } from "vitest";
import { checkAllowed } from "../../src/protocol/allow.ts";

describe("allow", () => {
  const allow = ["npm test", "npm run *", "node scripts/*.js", "git * --help"];
  test.each([
    "npm test",
    "  npm   test",
    "npm run build",
    "npm run a -- 'x; y'",
    "node scripts/a.js",
    "git log --help",
  ])("allows %s", (command) => expect(checkAllowed(allow, command)).toHaveProperty("words"));
  test.each([
    "npm test x",
    "npm testx",
    "npm run",
    "npm run a; b",
    "npm run $(b)",
    "npm run 'a",
    "node scripts/../a.js",
    "git a b --help",
    "A=1 npm test",
  ])("refuses %s", (command) => expect(checkAllowed(allow, command)).toHaveProperty("refusal"));
  test("any quoted word arrives as it was written", () => {
    const arrives = (word) =>
      void expect(checkAllowed(allow, `npm run ${quote(word)}`)).toEqual({ words: ["npm", "run", word] });
    fc.assert(fc.property(fc.string({ minLength: 1 }), arrives), { seed: 1, numRuns: 500 });
  });
});
