import { setTimeout as sleep } from "node:timers/promises";
import { afterAll, expect, test } from "vitest";
import { FileCache } from "../../src/local/file-cache.ts";
import { Sandbox } from "../support/sandbox.mjs";

const sandbox = new Sandbox();
afterAll(() => sandbox.close());

test("a file cache evicts what was used longest ago", async () => {
  const cache = new FileCache(sandbox.path("cache"), 2);
  for (const use of [() => cache.set("a", 1), () => cache.set("b", 2), () => cache.get("a"), () => cache.set("c", 3)]) {
    use();
    await sleep(15);
  }
  expect(["a", "b", "c"].map((key) => cache.get(key))).toEqual([1, null, 3]);
});
