import { testClassesIn } from "./maven.ts";
import { projectsBelow } from "./nested.ts";
import { programOf } from "./shell.ts";
import { readTexts, stopsAtFailure, type Toolchain } from "./toolchain.ts";

const SETTINGS = ["settings.gradle", "settings.gradle.kts"];
const BUILD_FILES = ["build.gradle", "build.gradle.kts", ...SETTINGS];
const VALUED = /^(--tests|-x|--exclude-task|-p|--project-dir|-I|--init-script|-g|--gradle-user-home|--console)$/;
const TEST_TASK = /(^|:)(test\w*|(?!clean)\w+Test)$/;

const tasksOf = (words: string[]) =>
  words.filter((word, at) => at > 0 && !word.startsWith("-") && !VALUED.test(words[at - 1] as string));

export const gradle: Toolchain = {
  async detect(files) {
    // A project with both builds has one set of tests.
    if (!BUILD_FILES.some((path) => files.has(path)) || files.has("pom.xml")) return null;
    const program = files.has("gradlew") ? "./gradlew" : "gradle";
    return {
      // `--rerun-tasks`: an up-to-date or cached task runs no test. `--no-daemon`: a daemon would outlive the check.
      checks: [
        {
          name: "gradle-test",
          command: `${program} test --continue --rerun-tasks --no-daemon`,
          junit: "**/build/test-results/**/TEST-*.xml",
        },
      ],
      source: ["**/src/main/**"],
      protect: [
        "**/src/test/**",
        "**/*.{gradle,gradle.kts}",
        "**/gradle.properties",
        "gradle/**",
        "gradlew",
        "buildSrc/**",
        "build-logic/**",
      ],
      allow: [`${program} test`, `${program} test *`, `${program} assemble`],
    };
  },
  async unchecked(files) {
    // A folder with its own settings file is a separate build.
    const manifests = BUILD_FILES.some((path) => files.has(path)) ? SETTINGS : BUILD_FILES;
    return projectsBelow(files, manifests, /\/src\/test\//).filter((folder) => !files.has(`${folder}/pom.xml`));
  },
  runsTests: (call) =>
    /^gradlew?$/.test(programOf(call)) &&
    tasksOf(call.words).some((task) => TEST_TASK.test(task) || /(^|:)(check|build)$/.test(task)),
  async stopsEarly({ words }, files) {
    if (words.includes("--fail-fast")) return stopsAtFailure("`--fail-fast`");
    if (!words.includes("--continue")) return "without `--continue`, Gradle stops at the first task that fails";
    const other = tasksOf(words).find((task) => !TEST_TASK.test(task) && !/(^|:)clean\w*$/.test(task));
    if (other) return `a failed test hides whether the rest of \`${other}\` passed`;
    const scripts = await readTexts(
      files,
      files.paths.filter((path) => /\.gradle(\.kts)?$/.test(path)),
    );
    const [path] = [...scripts].find(([, text]) => /^[^/\n]*\bfailFast\W+(set\W+)?true/m.test(text)) ?? [];
    return path && stopsAtFailure(`\`failFast\` in ${path}`);
  },
  select: async () => ({
    only: (paths) => testClassesIn(paths).flatMap((name) => ["--tests", `*${name}`]),
    compiles: true,
  }),
};
