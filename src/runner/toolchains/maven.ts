import { posix } from "node:path";
import { projectsBelow } from "./nested.ts";
import { programOf, valuesOf } from "./shell.ts";
import { foldersWith } from "./source.ts";
import { readTexts, stopsAtFailure, type Toolchain } from "./toolchain.ts";

const VALUED = /^(-f|--file|-s|--settings|-gs|-pl|--projects|-P|--activate-profiles|-T|--threads|-D|--define)$/;
const goalsOf = (words: string[]) =>
  words.filter((word, at) => at > 0 && !word.startsWith("-") && !VALUED.test(words[at - 1] as string));

/** The simple names of the test classes among some files. */
export const testClassesIn = (paths: string[]) =>
  paths.flatMap((path) => /(?:^|\/)src\/test\/.*\/(\w+)\.(?:java|kt)$/.exec(path)?.[1] ?? []);

export const maven: Toolchain = {
  async detect(files) {
    if (!files.has("pom.xml")) return null;
    const mvn = files.has("mvnw") ? "./mvnw" : "mvn";
    return {
      // `--fail-never` would go on to the modules that depend on a failed one, but it exits with 0 on a compile error.
      checks: [
        {
          name: "maven-test",
          command: `${mvn} --batch-mode --fail-at-end test`,
          junit: "**/target/surefire-reports/TEST-*.xml",
        },
      ],
      source: ["**/src/main/**"],
      protect: ["**/src/test/**", "**/pom.xml", ".mvn/**", "mvnw"],
      allow: [`${mvn} test`, `${mvn} test *`, `${mvn} compile`],
    };
  },
  async unchecked(files) {
    const projects = projectsBelow(files, ["pom.xml"], /\/src\/test\//);
    if (!files.has("pom.xml")) return projects;
    const poms = await readTexts(
      files,
      foldersWith(files, "pom.xml").map((folder) => posix.join(folder, "pom.xml")),
    );
    const modules = [...poms].flatMap(([path, text]) =>
      Array.from(
        text.replace(/<!--.*?-->/gs, "").matchAll(/<(?:module|subproject)>\s*([^<]*?)(?:\/pom\.xml)?\s*</g),
        ([, name = ""]) => posix.join(posix.dirname(path), name, "."),
      ),
    );
    return projects.filter((folder) => !modules.includes(folder));
  },
  runsTests: (call) =>
    /^mvnw?$/.test(programOf(call)) &&
    goalsOf(call.words).some((goal) => /^(test|package|integration-test|verify|install|surefire:test)$/.test(goal)) &&
    !call.words.some((word) => /^-D(skipTests|maven\.test\.skip)(=true)?$/.test(word)),
  async stopsEarly({ words, folder }, files) {
    const project = posix.join(folder, valuesOf(words, "-f", "--file")[0] ?? ".");
    const paths = [project.endsWith(".xml") ? project : posix.join(project, "pom.xml"), ".mvn/maven.config"];
    const settings = [...(await readTexts(files, paths)).values(), ...words].join(" ").replace(/<!--.*?-->/gs, "");
    if (/skipAfterFailureCount[=>]\s*[^0\s]/.test(settings)) return stopsAtFailure("`skipAfterFailureCount`");
    if (/\s(--fail-never|-fn|-Dmaven\.test\.failure\.ignore(=true)?)(\s|$)/.test(settings)) return undefined;
    const goal = goalsOf(words).at(-1) as string;
    if (!/(^|:)test$/.test(goal)) return `Maven goes on to \`${goal}\` only after the tests pass`;
    if (!/<(module|subproject)>/.test(settings)) return undefined;
    return "without `-Dmaven.test.failure.ignore`, Maven skips modules after one whose tests fail";
  },
  select: async () => ({
    only(paths) {
      const classes = testClassesIn(paths);
      const lenient = ["-DfailIfNoTests=false", "-Dsurefire.failIfNoSpecifiedTests=false"];
      return classes.length > 0 ? [`-Dtest=${classes.join()}`, ...lenient] : [];
    },
    always: ["-Dcheckstyle.skip", "-Dspotless.check.skip", "-Dspring-javaformat.skip"],
    compiles: true,
  }),
};
