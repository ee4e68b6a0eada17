import { appendFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import fc from "fast-check";
import { quote } from "shlex";
import { afterAll, describe, expect, test } from "vitest";
import { FileCache } from "../../src/local/file-cache.ts";
import { checkAllowed } from "../../src/protocol/allow.ts";
import { Capture } from "../../src/runner/capture.ts";
import { Journal } from "../../src/runner/journal.ts";
import { Sandbox } from "../support/sandbox.mjs";

const sandbox = new Sandbox();
afterAll(() => sandbox.close());

describe("allow", () => {
  const allow = ["npm test", "npm run *", "node scripts/*.js", "git * --help"];
  test.each([
    "npm test",
    "  npm   test",
    "npm run build",
    "npm run a -- 'x; y'",
    "node scripts/a.js",
    "git log --help",
  ])("admits %s", (command) => expect(checkAllowed(allow, command)).toHaveProperty("words"));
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

test("output is masked the same however it is split", () => {
  const bytes = Buffer.from(
    "é s3cr3t-value ghp_abcdefghijklmnopqrstuvwx\n-----BEGIN PRIVATE KEY-----\nAAAA\nBBBB\n-----END PRIVATE KEY-----\nend",
  );
  const masked = (size) => {
    const capture = new Capture(["s3cr3t-value"], () => {});
    for (let at = 0; at < bytes.length; at += size) capture.write(bytes.subarray(at, at + size));
    capture.end();
    return capture.text;
  };
  for (const size of [1, 2, 7, 1000])
    expect(masked(size)).toBe("é [masked] [masked]\n[masked]-----END PRIVATE KEY-----\nend");
});

test("a journal with a torn last line keeps what was whole", async () => {
  const path = sandbox.path("journal");
  const first = new Journal(path);
  await first.once("a", () => 1);
  first.started("b", "marker");
  appendFileSync(path, '{"done":"b","val');
  await new Journal(path).once("c", () => 3);
  const replay = new Journal(path);
  expect([await replay.once("a", () => 2), replay.get("c"), [...replay.unfinished.keys()]]).toEqual([1, 3, ["b"]]);
});

test("of a journal from release 0.1.0, only what must not be done twice still counts", () => {
  const entries = ["command-1", "test-2", "check-test", "check-test read", "facts"].map((done) => ({ done, value: 1 }));
  const path = sandbox.write("old-journal", entries.map((entry) => `${JSON.stringify(entry)}\n`).join(""));
  for (const journal of [new Journal(path), new Journal(path)]) {
    expect(entries.map(({ done }) => journal.get(done))).toEqual([1, 1, undefined, undefined, undefined]);
  }
});

test("a file cache evicts what was used longest ago", async () => {
  const cache = new FileCache(sandbox.path("cache"), 2);
  for (const use of [() => cache.set("a", 1), () => cache.set("b", 2), () => cache.get("a"), () => cache.set("c", 3)]) {
    use();
    await sleep(15);
  }
  expect(["a", "b", "c"].map((key) => cache.get(key))).toEqual([1, null, 3]);
});
