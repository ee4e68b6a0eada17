import picomatch from "picomatch";

/** Characters that are special to picomatch, but far more often part of a name, as in `app/(shop)/[id]`. */
const escapeNames = (pattern: string, special: RegExp) => pattern.replace(special, "\\$&");

/**
 * Matches the paths that a pattern of waybill.json names, and everything below them. Brackets, parentheses and braces
 * are read both as glob syntax and as themselves, so that any file name can be written as it is.
 */
export function pathMatcher(patterns: readonly string[]): (path: string) => boolean {
  const clean = patterns.map((pattern) => pattern.replace(/^(\.\/)+|\/+$/g, "") || ".");
  if (clean.length === 0) return () => false;
  if (clean.includes(".")) return () => true;
  const readings = clean.flatMap((pattern) => [
    pattern,
    escapeNames(pattern, /[()|+@!"]/g),
    escapeNames(pattern, /[()|+@!"[\]]/g),
    escapeNames(pattern, /[()|+@!"[\]{}\\?]/g),
  ]);
  const globs = [...new Set(readings)].flatMap((pattern) => [pattern, `${pattern}/**`]);
  // The `s` flag lets `**` cross a line break in a name.
  const matches = picomatch(globs, { dot: true, nonegate: true, flags: "s" });
  return (path) => matches(path) || clean.some((name) => path === name || path.startsWith(`${name}/`));
}
