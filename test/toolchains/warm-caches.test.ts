import { existsSync } from "node:fs";
import { expect, test } from "vitest";
import { project } from "../support/scratch.mjs";
import { toolchainSandbox } from "../support/toolchains.mjs";

const crate = (name, more = "") => `[package]\nname = "${name}"\nversion = "0.1.0"\nedition = "2021"\n${more}`;
const RUST = {
  ".gitignore": "target\nCargo.lock\n",
  "Cargo.toml": crate("shop", '[dependencies]\nlib = { path = "lib" }\n'),
  "src/main.rs": 'fn main() { println!("one"); }\n',
  "lib/Cargo.toml": crate("lib"),
  "lib/src/lib.rs": "",
};

test("Cargo rebuilds what changed and no more, in a folder that the checkout does not share", async () => {
  const shop = await project(RUST, {}, toolchainSandbox());
  const shared = shop.sandbox.path("shared");
  shop.sandbox.write("home/.cargo/config.toml", `[build]\ntarget-dir = "${shared}"\n`);
  const run =
    "test -e target/note && echo carried; cargo run --offline 2>&1 | grep -Eo 'Compiling [a-z]+|^[a-z]+$'; touch target/note";
  const base = await shop.tree();
  expect((await shop.pass(run)).output).toBe("Compiling lib\nCompiling shop\none");
  shop.edit("src/main.rs", "one", "two");
  expect((await shop.pass(run)).output).toBe("Compiling shop\ntwo");
  expect((await shop.pass(run, base)).output).toBe("Compiling shop\none");
  expect((await shop.pass(run, base)).output).toBe("one");
  expect(existsSync(shared)).toBe(false);
});

test("a program that setup built from a warm cache is not left for the next tree", async () => {
  const shop = await project(RUST, { setup: "cargo build --offline" }, toolchainSandbox());
  await shop.pass("rm target/debug/shop");
  expect(await shop.pass("target/debug/shop")).toMatchObject({ output: "one", ranSetup: true });
  shop.edit("src/main.rs", "one", "two");
  expect((await shop.pass("target/debug/shop")).output).toBe("two");
});

test("Go keeps its cache, and ignores the flags that `go env -w` stored", async () => {
  const files = {
    "go.mod": "module shop\n\ngo 1.20\n",
    "shop.go": "package shop\n\nconst N = 1\n",
    "shop_test.go": 'package shop\n\nimport "testing"\n\nfunc TestN(t *testing.T) { if N != 1 { t.Fail() } }\n',
  };
  const shop = await project(files, {}, toolchainSandbox());
  shop.sh("go env -w GOFLAGS=-run=Nothing");
  await shop.pass("go test ./...");
  expect((await shop.pass("go test ./...")).output).toMatch(/^ok.*\(cached\)$/);
  shop.edit("shop.go", "1", "2");
  expect((await shop.pass("go test ./...")).output).toContain("FAIL: TestN");
});

test.each([
  ["npm ci --install-links", "npm install --install-links"],
  ["pnpm install --frozen-lockfile", "pnpm install"],
  ["yarn install --frozen-lockfile", "yarn install"],
  ["bun install --frozen-lockfile", "bun install"],
])("%s is skipped for a change to the source, but not for one to a dependency in the tree", async (setup, lock) => {
  const files = {
    ".gitignore": "node_modules\n",
    "package.json": { name: "shop", version: "1.0.0", dependencies: { lib: "file:./lib" } },
    "src/main.js": 'console.log("a", require("lib"));',
    "lib/package.json": { name: "lib", version: "1.0.0" },
    "lib/index.js": 'module.exports = "one";',
  };
  const shop = await project(files, { setup }, toolchainSandbox());
  shop.sh(lock);
  expect((await shop.pass("node src/main.js")).output).toBe("a one");
  shop.edit("src/main.js", '"a"', '"b"');
  expect(await shop.pass("node src/main.js")).toMatchObject({ output: "b one", ranSetup: false });
  shop.edit("lib/index.js", "one", "two");
  expect((await shop.pass("node src/main.js")).output).toBe("b two");
});
