import { type Ecosystem, type Merge, type MergeContext, same } from "./manifest.ts";

const TEST_LIBRARY =
  /stretchr\/testify|google\/go-cmp|onsi\/(ginkgo|gomega)|gotest\.tools|matryer\/is|quicktest|\/check\.v1|go-internal/;

/** The directives of go.mod or go.work, one a line, as if no block grouped them. */
function directivesOf(text: string): string[] {
  let block = "";
  return text.split("\n").flatMap((raw) => {
    const line = raw
      .replace(/\/\/.*/, "")
      .trim()
      .replace(/\s+/g, " ");
    if (line !== ")" && !line.endsWith("(")) return line ? block + line : [];
    block = line === ")" ? "" : `${line.slice(0, -1).trim()} `;
    return [];
  });
}

/**
 * Matches the directives that stay the base's: those that replace or hide code. No others need to, since the test
 * runner is `go` itself and published modules are checksummed.
 */
const settingMatcher =
  ({ testsImport }: MergeContext) =>
  (line: string) =>
    /^(toolchain|godebug|ignore) /.test(line) ||
    (line.startsWith("replace ") && (TEST_LIBRARY.test(line) || testsImport(line.split(" ")[1] ?? "")));

const goMod: Merge = (before, after, context) => {
  if (context.frozen) return before;
  const isSetting = settingMatcher(context);
  const [old, now] = [directivesOf(before), directivesOf(after)];
  const subjectOf = (line: string) => line.split(" ", 2).join(" ");
  const present = new Set(now.map(subjectOf));
  const dropped = old.filter((line) => !present.has(subjectOf(line)));
  const needed = dropped.filter((line) => line.startsWith("require ") && context.testsImport(line.split(" ")[1] ?? ""));
  const replaces = (lines: string[]) => lines.filter((line) => isSetting(line) && line.startsWith("replace "));
  if (needed.length || !same(replaces(old), replaces(now))) context.heldBack();
  const kept = [
    ...old.filter(isSetting),
    ...needed,
    ...dropped.filter((line) => line.startsWith("use ") && !context.isGone(line.slice(4))),
  ];
  const merged = [...now.filter((line) => !isSetting(line)), ...kept];
  const says = (lines: string[]) => same(merged.toSorted(), lines.toSorted());
  return says(now) ? after : says(old) ? before : `${merged.join("\n")}\n`;
};

export const go: Ecosystem = {
  packageFile: /(^|\/)go\.mod$/,
  manifests: [[/(^|\/)go\.(mod|work)$/, goMod]],
  locks: [
    [/(^|\/)go\.(work\.)?sum$/, () => false],
    [
      /(^|\/)vendor\/(modules\.txt$|[\w.-]+\.(com|org|net|io|in|dev|co|cc|sh|land|tools)\/)/,
      (_before, _after, { path }) => TEST_LIBRARY.test(path),
    ],
  ],
};
