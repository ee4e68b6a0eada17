import { RE2JS } from "re2js";

/** The path operators. They read a path as text, since it is on another machine, and so follow no symbolic link. */

/** The folders that an agent's own tool works in. A call to an MCP server has none. */
export interface Place {
  root?: string;
  home?: string;
}

/** A path without its `.`, `..` and doubled slashes. A relative one may still begin with `..`. */
export function normalize(path: string): string {
  const isAbsolute = path.startsWith("/");
  const parts: string[] = [];
  for (const part of path.normalize().split("/")) {
    if (part === ".." && parts.length > 0 && parts.at(-1) !== "..") parts.pop();
    else if (part !== "" && part !== "." && !(part === ".." && isAbsolute)) parts.push(part);
  }
  return (isAbsolute ? "/" : "") + parts.join("/");
}

/** A path as an absolute one. Null if that needs a folder that is not known. */
export function resolve(path: string, folder: string | null | undefined, home: string | undefined): string | null {
  if (path.startsWith("/")) return normalize(path);
  if (path.startsWith("~")) return home && /^~(\/|$)/.test(path) ? normalize(home + path.slice(1)) : null;
  return folder ? normalize(`${folder}/${path}`) : null;
}

/** Whether a path could mean another file than it seems to, as with Windows' separators. */
const isUnclear = (path: string) => /\0|\\\.\.|\.\.\\/.test(path);

/** A test's result, or null if it hangs on letter case, which some file systems ignore. */
const inEitherCase = (exact: boolean, folded: boolean) => (exact === folded ? exact : null);

export function isWithin(folder: string, given: unknown, { root, home }: Place): boolean | null {
  const outer = resolve(folder, root, home);
  if (outer === null || typeof given !== "string" || !given.startsWith("/") || isUnclear(given)) return null;
  const [path, prefix] = [`${normalize(given)}/`, outer.replace(/\/?$/, "/")];
  return inEitherCase(path.startsWith(prefix), path.toLowerCase().startsWith(prefix.toLowerCase()));
}

const GLOB_TOKENS: Record<string, string> = {
  "**/": "(?:.*/)?",
  "/**": "(?:/.*)?",
  "**": ".*",
  "*": "[^/]*",
  "?": "[^/]",
};

const regexOf = (glob: string): string =>
  glob.replace(/\*\*\/|\/\*\*$|\*\*|[*?]|\{([^{}]*)\}|[^\w/]/gu, (token, choices?: string) =>
    choices === undefined
      ? (GLOB_TOKENS[token] ?? RE2JS.quote(token))
      : `(?:${choices.split(",").map(regexOf).join("|")})`,
  );

/** Compiles globs, each absolute or beginning with `**`. Only those of the second kind can judge a relative path. */
export function globMatcher(globs: string[]) {
  const source = globs.map((glob) => `(?:${regexOf(glob.normalize())})`).join("|");
  const [exact, folded] = [RE2JS.compile(`(?s)${source}`), RE2JS.compile(`(?is)${source}`)];
  const needsAbsolute = globs.some((glob) => glob.startsWith("/"));
  return {
    test(given: string): boolean | null {
      const path = normalize(given);
      const result = inEitherCase(exact.matches(path), folded.matches(path));
      return isUnclear(given) || (!result && needsAbsolute && !path.startsWith("/")) ? null : result;
    },
  };
}
