import { appendFileSync } from "node:fs";
import { afterAll, expect, test } from "vitest";
import { Journal } from "../../src/runner/journal.ts";
import { Sandbox } from "../support/sandbox.mjs";

const sandbox = new Sandbox();
afterAll(() => sandbox.close());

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
