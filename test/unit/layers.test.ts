import { readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { ROOT } from "../support/sandbox.mjs";

const LAYERS =
  "cli runner local dashboard sync reports gateway runs mcp policy patterns dogfood learnings calls webhooks auth verdict protocol receipts platform".split(
    " ",
  );

test("imports point down the list of layers", () => {
  const files = readdirSync(join(ROOT, "src"), { recursive: true }).filter((path) => /\/.*\.tsx?$/.test(path));
  const rank = (path) => LAYERS.indexOf(path.split("/")[0]);
  const upward = files.flatMap((file) =>
    Array.from(readFileSync(join(ROOT, "src", file), "utf8").matchAll(/"(\.\.\/[^"]+\.tsx?)"/g), ([, path]) =>
      join(dirname(file), path),
    )
      .filter((target) => rank(target) < rank(file))
      .map((target) => `${file} imports ${target}`),
  );
  expect(files.filter((file) => rank(file) < 0)).toEqual([]);
  expect(upward).toEqual([]);
});
