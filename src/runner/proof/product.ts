import { posix } from "node:path";
import { isCode } from "../languages/index.ts";
import { pathMatcher } from "../paths.ts";
import {
  type Edits,
  escapeRegExp,
  folderOf,
  foldersOf,
  nameOf,
  readTexts,
  type TreeChange,
} from "../protection/change.ts";
import { TEST_FILE } from "../protection/harness.ts";
import { uses } from "../protection/helpers.ts";
import { testMatcher } from "../protection/index.ts";

/** Tells the product's own files from its tests, documents and configuration. */

const DOCUMENT =
  /^((docs?|examples?|bench(es|marks?)?|fuzz|\.changeset)\/|.*\.(md|markdown|rst|adoc|png|jpe?g|gif|webp|ico|pdf)$)/i;
const NOTICE =
  /^(licen[cs]e|copying|notice|change(log|s)|history|news|readme|authors|contribut\w+|codeowners)([.-][\w.-]*)?$/i;
const TYPES = /\.(d\.[cm]?ts|pyi)$|^py\.typed$/;
const CONFIGURATION =
  /^(.*\.(config|conf)\.\w+|.*[.-]lock\w*(\.\w+)?|.*\.(gradle(\.kts)?|cmake|mk|nix|gemspec|\w+proj)|(package|composer|deno|[jt]sconfig.*)\.json|(Cargo|pyproject)\.toml|go\.(mod|sum|work.*)|pom\.xml|(setup|noxfile)\.(py|cfg)|requirements.*|MANIFEST\.in|CMakeLists\.txt|(gnu)?makefile|(docker|gem|rake|just|jenkins|pip)file.*|(gulp|grunt)file\.\w+|(mvnw|gradlew).*)$/i;
/** Data formats: configuration at a project's top level, but the product's own data when they lie among its code. */
const DATA = /\.(json[c5]?|ya?ml|toml|ini|cfg|xml|txt|properties|svg)$/;
/** Documents that a product may load as templates or prompts. */
const TEMPLATE = /\.(md|markdown|rst|adoc)$/i;
const COMMENT = /^\s*(\/[/*]|#(?![[!])|\*)/;
const PACKAGE = /^(package\.json|Cargo\.toml|pyproject\.toml|go\.mod|pom\.xml|build\.gradle(\.kts)?)$/;

export const isDocument = (path: string) => DOCUMENT.test(path) || (NOTICE.test(nameOf(path)) && !isCode(path));

function byName({ config, base, delivered, changed }: TreeChange, baseTests: Edits): string[] {
  const [isTest, inSource] = [testMatcher(config), pathMatcher(config.source ?? ["."])];
  const paths = [...base.paths, ...delivered.paths];
  const tops = new Set(["", ...paths.filter((path) => PACKAGE.test(nameOf(path))).map(folderOf)]);
  const codeFolders = new Set(paths.filter((path) => isCode(path) && !isTest(path)).flatMap(foldersOf));
  const isAmongCode = (path: string) => foldersOf(path).some((folder) => !tops.has(folder) && codeFolders.has(folder));
  return changed.filter((path) => {
    const name = nameOf(path);
    const inPackage = path.slice(foldersOf(path).findLast((folder) => tops.has(folder))?.length);
    // Skip test files. A file outside `source` is also taken from the base, but that does not make it a test.
    if (baseTests.get(path) === "base" && (isTest(path) || inSource(path))) return false;
    if (isDocument(path) || isDocument(inPackage)) return false;
    if (TYPES.test(name) || /(^|\/)\./.test(path)) return false;
    if (CONFIGURATION.test(name) && !(isCode(path) && inPackage.includes("/"))) return false;
    return !DATA.test(name) || (inPackage.includes("/") && isAmongCode(path));
  });
}

/** Whether a line of code has a file's name in a string, or its folder's name and its extension. */
function namesFile(text: string, path: string): boolean {
  const [name, folder] = [nameOf(path), nameOf(folderOf(path).slice(0, -1))].map(escapeRegExp);
  const computed = folder ? `|["'\`/]${folder}["'\`/].*[}*"'\`]${escapeRegExp(posix.extname(path))}["'\`]` : "";
  const mention = new RegExp(`["'\`/]${name}["'\`]${computed}`);
  return text.split("\n").some((line) => line.length < 1000 && !COMMENT.test(line) && mention.test(line));
}

/** The changed paths that are the product, given the edits that put the base's tests into the change. */
export async function productPaths(change: TreeChange, baseTests: Edits): Promise<string[]> {
  const { config, delivered, changed } = change;
  const product = new Set(byName(change, baseTests));
  const isTest = testMatcher(config);
  const isLikeTest = (path: string) =>
    /\.([cm]?[jt]sx?|py)$/.test(path) &&
    !TEST_FILE.test(path) &&
    !/(^|\/)test_/.test(path) &&
    (isTest(path) || isDocument(path));
  const isLikeSettings = (path: string) =>
    (DATA.test(path) || (TEMPLATE.test(path) && !NOTICE.test(nameOf(path)))) &&
    !CONFIGURATION.test(nameOf(path)) &&
    !/(^|\/)\./.test(path) &&
    !isTest(path);
  // A file that looks like a test, an example or settings is still product if the product loads it.
  const doubtful = new Set(changed.filter((path) => !product.has(path) && (isLikeTest(path) || isLikeSettings(path))));
  const code = doubtful.size > 0 ? delivered.paths.filter((path) => isCode(path) && !isTest(path)) : [];
  const texts = [...(await readTexts(delivered, byName({ ...change, changed: code }, new Map())))];
  const isLoaded = (path: string) =>
    texts.some(([user, text]) => (isCode(path) ? uses(user, text, path) : namesFile(text, path)));
  return changed.filter((path) => product.has(path) || (doubtful.has(path) && isLoaded(path)));
}
