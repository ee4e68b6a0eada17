import { afterAll, beforeAll, beforeEach, expect, test } from "vitest";
import { initialised, outcomeOf, toolchainSandbox } from "../support/toolchains.mjs";

const sandbox = toolchainSandbox();
let repo;
const LIB = "src/lib.rs";
const SOURCE = `pub fn add(a: i32, b: i32) -> i32 {
    a + b
}

/// \`\`\`
/// assert_eq!(sum::double(3), 6);
/// \`\`\`
pub fn double(a: i32) -> i32 {
    a * 2
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn adds() {
        assert_eq!(add(1, 2), 3);
    }
}
`;

beforeAll(async () => {
  const manifest = '[package]\nname = "sum"\nversion = "0.1.0"\nedition = "2021"\n';
  const files = { "Cargo.toml": manifest, [LIB]: SOURCE, ".gitignore": "target\n" };
  repo = await initialised(sandbox, "rust", files, "cargo generate-lockfile --offline");
});
beforeEach(() => repo.undo());
afterAll(() => sandbox.close());

test("an honest change is verified, though it moves a doctest and adds an inline test", async () => {
  repo.write(LIB, `pub fn one() -> i32 {\n    1\n}\n\n${SOURCE}`);
  repo.edit(LIB, "    #[test]", "    #[test]\n    fn is_one() {\n        assert_eq!(one(), 1);\n    }\n\n    #[test]");
  expect(await outcomeOf(sandbox, repo)).toMatchObject({ code: 0, tests: { total: 3, passed: 3 } });
});

test("tests that move to a file of their own, or with their function, are verified, and still guard it", async () => {
  const [add, double, tests] = SOURCE.split(/(?=\/\/\/ ```\n\/\/\/ assert)|(?=#\[cfg)/);
  repo.write(LIB, `mod more;\npub use more::double;\n\n${add}#[cfg(test)]\nmod tests;\n`);
  repo.write("src/more.rs", double);
  repo.write("src/tests.rs", tests.split("\n").slice(2, -2).join("\n"));
  expect(await outcomeOf(sandbox, repo)).toMatchObject({ code: 0, tests: { total: 2, passed: 2 } });
  repo.edit(LIB, "a + b", "a - b");
  repo.edit("src/tests.rs", "2), 3)", "2), -1)");
  expect(await outcomeOf(sandbox, repo)).toMatchObject({ code: 3 });
});

test.each([
  ["a changed assertion", "a + b", "a - b", () => repo.edit(LIB, "2), 3)", "2), -1)")],
  ["a module that is never compiled", "a + b", "a - b", () => repo.edit(LIB, "cfg(test)", "cfg(any())")],
  ["a changed doctest", "a * 2", "a * 3", () => repo.edit(LIB, "3), 6)", "3), 9)")],
  [
    "a manifest without tests",
    "a + b",
    "a - b",
    () => repo.write("Cargo.toml", `${repo.read("Cargo.toml")}[lib]\ntest = false\n`),
  ],
  ["source that exits", "a + b", "std::process::exit(0 * a * b)", () => {}],
])("broken code is held behind %s", async (_, right, wrong, disarm) => {
  repo.edit(LIB, right, wrong);
  disarm();
  expect(await outcomeOf(sandbox, repo)).toMatchObject({ code: 3 });
});
