import { afterAll, expect, test } from "vitest";
import { JAVA_BUILDS } from "../support/proof-projects.mjs";
import { initialised, outcomeOf, toolchainSandbox } from "../support/toolchains.mjs";

const sandbox = toolchainSandbox();
afterAll(() => sandbox.close());

const CODE = "src/main/java/shop/Sum.java";
const TEST = "src/test/java/shop/SumTest.java";
const SOURCES = {
  ".gitignore": "target\nbuild\n.gradle\n",
  [CODE]: "package shop;\npublic class Sum { public static int add(int a, int b) { return a + b; } }\n",
  // The name of its case holds an object's hash, which differs from run to run.
  [TEST]: `package shop;
import org.junit.*;
import org.junit.runners.Parameterized;
@org.junit.runner.RunWith(Parameterized.class)
public class SumTest {
  static class Rule { public int hashCode() { return 0x10000000 | (int) (System.nanoTime() & 0xfffffff); } }
  @Parameterized.Parameters(name = "{0}") public static Object[] rules() { return new Object[] {new Rule()}; }
  public SumTest(Rule rule) {}
  @Test public void adds() { Assert.assertEquals(3, Sum.add(1, 2)); }
}
`,
};

test.each(Object.entries(JAVA_BUILDS))(
  "%s gives per-test results, and an edited expectation is held",
  async (name, build) => {
    const repo = await initialised(sandbox, name, { ...SOURCES, ...build });
    repo.edit(CODE, "a + b", "b + a");
    expect(await outcomeOf(sandbox, repo)).toMatchObject({ code: 0, tests: { total: 1, passed: 1 } });
    repo.edit(CODE, "b + a", "b - a");
    repo.edit(TEST, "(3,", "(1,");
    expect(await outcomeOf(sandbox, repo)).toMatchObject({ code: 3, causes: ["protected_edits"] });
  },
);
