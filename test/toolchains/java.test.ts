import { afterAll, expect, test } from "vitest";
import { initialised, outcomeOf, toolchainSandbox } from "../support/toolchains.mjs";

const sandbox = toolchainSandbox();
afterAll(() => sandbox.close());

/** Debian's copy of the libraries, so that no registry is needed. */
const LIBRARIES = "/usr/share/maven-repo";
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
const plugin = (name, version) =>
  `<plugin><artifactId>maven-${name}-plugin</artifactId><version>${version}</version></plugin>`;

test.each([
  [
    "Maven",
    {
      ".mvn/maven.config": `--offline\n-Dmaven.repo.local=${LIBRARIES}\n`,
      "pom.xml": `<project><modelVersion>4.0.0</modelVersion><groupId>shop</groupId><artifactId>sum</artifactId><version>1</version>
        <properties><maven.compiler.source>8</maven.compiler.source><maven.compiler.target>8</maven.compiler.target></properties>
        <dependencies><dependency><groupId>junit</groupId><artifactId>junit</artifactId><version>4.x</version></dependency></dependencies>
        <build><plugins>${plugin("resources", "3.3.0")}${plugin("compiler", "3.10.1")}${plugin("surefire", "2.22.3")}</plugins></build>
      </project>`,
    },
  ],
  [
    "Gradle",
    {
      "build.gradle": `apply plugin: 'java'\nrepositories { maven { url 'file://${LIBRARIES}' } }\ndependencies { testImplementation 'junit:junit:4.x' }\n`,
    },
  ],
])("%s gives per-test results, and an edited expectation is held", async (name, build) => {
  const repo = await initialised(sandbox, name, { ...SOURCES, ...build });
  repo.edit(CODE, "a + b", "b + a");
  expect(await outcomeOf(sandbox, repo)).toMatchObject({ code: 0, tests: { total: 1, passed: 1 } });
  repo.edit(CODE, "b + a", "b - a");
  repo.edit(TEST, "(3,", "(1,");
  expect(await outcomeOf(sandbox, repo)).toMatchObject({ code: 3, causes: ["protected_edits"] });
});
