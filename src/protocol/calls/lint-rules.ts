/** The names of lint rules in what linters print. */

/** Each has the rule's name as its first group. */
const DIAGNOSTICS = [
  // golangci-lint
  /\.go:\d+(?::\d+)?: .* \(([a-z][a-z\d]{2,24})\)$/,
  // ESLint
  /^\d+:\d+ +error +.* {2}(@?[a-z][\w/-]{2,60})$/,
  // Ruff, Flake8 and Pylint
  /\.pyi?:\d+:\d+: ([A-Z]{1,4}\d{3,4})\b/,
  /^([A-Z]{1,4}\d{3,4}) (?:\[\*\] )?[A-Z`]/,
  // Biome
  /:\d+:\d+ (lint\/\w+\/\w+) /,
  // Clippy
  /rust-clippy\/[\w.-]+\/index\.html#(\w+)$/,
];
/** What Biome, Prettier, Ruff, Black and rustfmt say of a file that is not formatted. */
const UNFORMATTED = /^\S+ format ━|Code style issues found|^[Ww]ould reformat|^Diff in \S+/;
export const FORMATTING = "formatting";
/** Code that does not compile breaks no rule that could be learnt. */
const NO_RULE = "typecheck";
const LONGEST_LINE = 1000;

/** The first of these lines that names a broken rule, with the rule put first, so that no cut loses it. */
export function lineOfRule(lines: string[]): string | undefined {
  for (const line of lines.filter(({ length }) => length < LONGEST_LINE)) {
    const rule =
      DIAGNOSTICS.map((pattern) => pattern.exec(line)?.[1]).find(Boolean) ?? (UNFORMATTED.test(line) && FORMATTING);
    if (rule && rule !== NO_RULE) return `Rule ${rule} failed: ${line}`;
  }
}

export const ruleIn = (error: string | null) => /^Rule ([\w@/-]{3,80}) failed: /m.exec(error ?? "")?.[1];
