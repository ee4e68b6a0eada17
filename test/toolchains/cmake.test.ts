import { afterAll, expect, test } from "vitest";
import { initialised, outcomeOf, toolchainSandbox } from "../support/toolchains.mjs";

const sandbox = toolchainSandbox();
afterAll(() => sandbox.close());

test("CTest gives per-test results, and a disabled test is not a passed one", async () => {
  const repo = await initialised(sandbox, "cmake", {
    "CMakeLists.txt": `cmake_minimum_required(VERSION 3.21)
project(sum C)
add_library(sum src/sum.c)
enable_testing()
add_executable(sum_test tests/sum_test.c)
target_link_libraries(sum_test sum)
add_test(NAME adds COMMAND sum_test)
add_test(NAME starts COMMAND true)
`,
    "src/sum.c": "int add(int a, int b) { return a + b; }\n",
    "tests/sum_test.c": "int add(int, int);\nint main(void) { return add(1, 2) != 3; }\n",
  });
  repo.write("src/one.c", "int one(void) { return 1; }\n");
  repo.edit(
    "src/sum.c",
    "int add(int a, int b) { return a + b",
    "int one(void);\nint add(int a, int b) { return a + b * one()",
  );
  repo.edit("CMakeLists.txt", "src/sum.c", "src/sum.c src/one.c");
  expect(await outcomeOf(sandbox, repo)).toMatchObject({ code: 0, tests: { total: 2, passed: 2 } });

  repo.edit("src/sum.c", "a + b", "a - b");
  repo.write("CMakeLists.txt", `${repo.read("CMakeLists.txt")}set_tests_properties(adds PROPERTIES DISABLED TRUE)\n`);
  expect(await outcomeOf(sandbox, repo)).toMatchObject({
    code: 3,
    causes: ["protected_edits", "tests_skipped"],
    tests: { passed: 1, skipped: 1 },
  });
});
