import { CONFIG_FILE, type Config } from "../../protocol/config.ts";
import { pathMatcher } from "../paths.ts";

/** Recognises by path the tests and the harness: the files that test runners load by themselves. */

const anyOf = (...patterns: RegExp[]) => patterns.map(({ source }) => source).join("|");
const named = (...patterns: RegExp[]) => new RegExp(`(^|/)(${anyOf(...patterns)})$`);
const below = (...patterns: RegExp[]) => new RegExp(`(^|/)(${anyOf(...patterns)})(/|$)`);

export const TEST_FILE = named(
  /[^/]*\.(test|spec|test-d|spec-d|e2e-spec|cy)\.[cm]?[jt]sx?|conftest\.py|[^/]*_test\.go/,
  /(test_[^/]*|[^/]*[_.](unit)?tests?|tests?)\.(c|cc|cpp|cxx|sh|cmake)|[^/]*\.bats|[^/]*_(spec|test)\.rb/,
  /[^/]*\.(snap|snap\.new|pending-snap|snapshot|ambr|golden)|[^/]*\.approved\.\w+/,
);
/** Names that runners take for tests, though a product may have a module so named, such as `ab-test.ts`. */
export const LIKELY_TEST = named(
  /([^/]*[_-](test|spec)|test(-[^/]*)?)\.[cm]?[jt]sx?/,
  /test_[^/]*\.py|[^/]*_test\.py|tests\.py/,
);
const JVM_TEST = named(/[^/]*(Test|Tests|IT)\.(java|kt|scala|groovy|cpp|cc)/);
export const JVM_MAIN = /(^|\/)src\/(main|[a-z]\w*Main)\/(java|kotlin|scala|groovy|resources)\//;

/** Test data, and folders that tools fill. A manifest in one of these is a fixture. */
export const DATA_FOLDER = below(
  /__(snapshots|image_snapshots|file_snapshots|fixtures|mocks)__|test[-_]?(data|fixtures)|tap-snapshots/,
  /node_modules|__pycache__|\.venv|site-packages|[^/]*\.(dist|egg)-info/,
);
const TEST_FOLDER = below(
  /__tests?__|proptest-regressions|src\/(test|it|[a-z]\w*Test|testFixtures)\/(java|kotlin|scala|groovy|resources)/,
);

/** The configuration of a test runner, which can name further files. */
export const RUNNER_CONFIG = named(
  /(vitest|vite|jest|ava|playwright|karma|cypress|web-test-runner)([.-][\w.-]+)?\.(config|conf|workspace|projects)(\.[\w-]+)*\.([cm]?[jt]s|json)/,
  /\.mocharc(\.\w+)?|mocha\.opts|\.taprc|jasmine\.(json|m?js)|bunfig\.toml|\.?pytest\.(toml|ini)|tox\.(ini|toml)/,
);

const SETTINGS = named(
  /(vitest|jest|mocha|tests?)[.-](setup|teardown|preset|shared|global-?setup)[\w.-]*\.([cm]?[jt]sx?|json)/,
  /(setup-?[tT]ests?|setup[.-](vitest|jest)|testSetup)\.[cm]?[jt]sx?/,
  /babel\.config\.\w+|\.babelrc(\.\w+)?|\.swcrc|postcss\.config\.\w+|\.postcssrc(\.\w+)?|\.(nyc|c8)rc(\.\w+)?|node\.config\.json|\.env\.test(\.local)?/,
  /\.npmrc|\.yarnrc(\.\w+)?|\.?pnpmfile\.[cm]?js|\.pnp\.(loader\.)?[cm]?js/,
  /(site|user)customize\.py|[^/]*\.pyc|noxfile\.py|\.coveragerc|uv\.toml|poetry\.toml|pip\.conf/,
  /rust-toolchain(\.toml)?|\.config\/(nextest\.toml|insta\.yaml)|\.?insta\.yaml|go\.env/,
  /junit-platform\.properties|testng\.xml|(mvnw|gradlew)(\.cmd|\.bat)?|gradle\.properties|init\.gradle(\.kts)?/,
  /META-INF\/services\/org\.(junit|testng)\.[^/]*/,
  /CTest(Config|Custom|Testfile)\.cmake(\.in)?|CMake(User)?Presets\.json/,
);
const TOOL_FOLDER = below(
  /\.cargo|\.mvn|gradle\/wrapper|buildSrc|\.yarn\/(releases|plugins)|(site|user)customize/,
  /src\/main\/(java|kotlin)\/(org\/(junit|testng|opentest4j|hamcrest|assertj)|junit)/,
);
/** Matches a `.pth` file at the top of Python's path, which is read at startup. Deeper ones are model weights. */
const STARTUP = /^((src|lib)\/)?[^/]*\.pth$/;
const BUILD_SCRIPT = /^(?!(.*\/)?src\/)(.*\/)?build\.rs$/;

/** A module that Python would import in place of the runner, or of one that the runner needs. */
export const SHADOW =
  /^((src|lib)\/)?(_?pytest|pytest_\w+|pluggy|unittest|doctest|iniconfig|py|xdist|coverage|packaging|pygments|exceptiongroup|tomli|tomllib|argparse|xml)(\.py$|\.[\w.-]*so$|\/.*\.py$|$)/;

/** Folders that hold tests by convention, though a product may have one of the same name. */
const CONVENTIONAL =
  /(^|\/)([tT]ests?|e2e|fixtures?|goldens?|(unit|integration)[-_]?tests?|test[-_]?(utils?|helpers?|support)|specs?(?=\/.*\.([cm]?[jt]sx?|rb)$)|snapshots(?=\/snap_))\//;

/** The outermost conventional test folder on a path, with its trailing slash. */
export function conventionalFolder(path: string): string | undefined {
  const found = JVM_MAIN.test(path) ? null : CONVENTIONAL.exec(path);
  return found ? path.slice(0, found.index + found[0].length) : undefined;
}

const CERTAIN = [TEST_FILE, DATA_FOLDER, TEST_FOLDER, RUNNER_CONFIG, SETTINGS, TOOL_FOLDER, STARTUP, BUILD_SCRIPT];

/** The paths that are tests or harness whatever the project's code does with them. */
export function certainMatcher(config: Config): (path: string) => boolean {
  const isProtected = pathMatcher(config.protect);
  return (path) =>
    path === CONFIG_FILE ||
    CERTAIN.some((pattern) => pattern.test(path)) ||
    (JVM_TEST.test(path) && !JVM_MAIN.test(path)) ||
    isProtected(path);
}

/** Matches `protect`, and the tests and harness files that are known by name. */
export function testMatcher(config: Config): (path: string) => boolean {
  const isCertain = certainMatcher(config);
  return (path) => !!conventionalFolder(path) || LIKELY_TEST.test(path) || SHADOW.test(path) || isCertain(path);
}
