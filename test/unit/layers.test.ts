import { readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { ROOT } from "../support/sandbox.mjs";

const NODE = "cli agents stdio import runner local".split(" ");
const WIRING = "contract.ts worker.ts cron.ts app.ts".split(" ");
const FEATURES = "dashboard sync reports gateway runs mcp policy patterns dogfood learnings calls webhooks auth";
const WORKER = [...WIRING, ...FEATURES.split(" ")];
const SHARED = "verdict protocol receipts platform".split(" ");
const LAYERS = [...NODE, ...WORKER, ...SHARED];

const files = readdirSync(join(ROOT, "src"), { recursive: true }).filter((path) => /\.tsx?$/.test(path));
const layerOf = (path) => path.split("/")[0];
const rank = (path) => LAYERS.indexOf(layerOf(path));
const runsInWorker = (path) => WORKER.includes(layerOf(path)) || path.startsWith("platform/worker/");

const imports = files.flatMap((file) =>
  Array.from(
    readFileSync(join(ROOT, "src", file), "utf8").matchAll(
      /(?:^(?:im|ex)port (type )?[^";]*|import\()"(\.[^"]+\.tsx?)"/gm,
    ),
    ([, type, path]) => ({ file, target: join(dirname(file), path), typesOnly: Boolean(type) }),
  ),
);

test("imports point down the list of layers", () => {
  expect(files.filter((file) => rank(file) < 0)).toEqual([]);
  expect(imports.filter(({ file, target }) => rank(target) < rank(file))).toEqual([]);
});

test("code that runs in Node takes only types from the Worker's", () => {
  const crossing = imports.filter(({ file, target }) => !runsInWorker(file) && runsInWorker(target));
  expect(crossing).toContainEqual({ file: "local/client.ts", target: "contract.ts", typesOnly: true });
  expect(crossing.filter(({ typesOnly }) => !typesOnly)).toEqual([]);
});
