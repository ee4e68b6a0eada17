import { mapStrings } from "./loose-json.ts";
import { privateKeySpans, type Span } from "./private-keys.ts";

const MASK = "[masked]";
export const SECRET_NAME = /token|secret|passw(or)?d|credential|(api|access|private)_?key|_key$|_auth$|_dsn$/i;
const SHORTEST_SECRET = 8;
const LONGEST_MATCHED = 100;

/** Well-known credential formats. Every quantifier is bounded or unambiguous, so matching takes linear time. */
const KNOWN_SHAPES = new RegExp(
  [
    /wb_[a-z]{4,8}_[\w-]{20,}/,
    /(?:gh[pousr]|github_pat)_\w{20,}/,
    /\b(?:npm|hf)_(?![a-z_]{1,80}\b)\w{20,}/,
    // A name made of words, such as sk-learn-pipeline-notes, is no key.
    /\b(?:sk|rk|glpat|xox[abeprs])[-_](?![a-z]{1,12}(?:[-_][a-z]{1,12}){1,9}(?![\w-]))[\w-]{16,}/,
    /\b(?:AKIA|ASIA)[A-Z0-9]{16}\b/,
    /\bwhsec_[\w+/=]{20,}/,
    /\bAIza[\w-]{30,}/,
    /(?<![\w-])eyJ[\w-]{8,}\.[\w-]{8,}(?:\.[\w-]*)?/,
  ]
    .map((shape) => shape.source)
    .join("|"),
  "g",
);
const AFTER_A_LABEL = [
  /(\b(?:Bearer|Authorization: Basic) )[\w.~+/=-]{12,}/gi,
  /(:\/\/[^\s:@/]{0,100}:)[^\s@/]{1,200}(?=@)/g,
  // A digit tells a value from a usage line's placeholder, and a letter from a user and group id.
  /(--(?:token|secret|password|api-?key|access-key) ["']?)(?=[^\s"'\d]{0,200}\d)[^\s"'$-][^\s"']{5,}/g,
  /(\s(?:-u|--user) ["']?[\w.@-]{1,100}:)(?=\d{0,200}[a-z])[^\s"'$][^\s"']{5,}/gi,
];
const ASSIGNED = /((?:token|secret|password|passwd|api[_-]?key|access[_-]?key)(?:=["']?|"?: ?"))[^\s"'&]{6,}/gi;

/** The values of variables whose names say they are secret, line by line, longest first. */
export const secretsIn = (variables: Record<string, string | undefined>): string[] =>
  Object.entries(variables)
    .flatMap(([name, value]) => (value && SECRET_NAME.test(name) ? value.split(/\r?\n/) : []))
    .filter((value) => value.length >= SHORTEST_SECRET)
    .sort((a, b) => b.length - a.length);

export interface MaskOptions {
  /** Values that are known to be secret. */
  known?: readonly string[];
  /** For text that a caller wrote, where `token=config.token` is code. An assigned value then needs a digit. */
  isProse?: boolean;
}

/** Where a text holds secrets, in order. All are looked for in the same text, so that none breaks up another. */
function secretSpans(text: string, { known = [], isProse = false }: MaskOptions): Span[] {
  const found = privateKeySpans(text);
  for (const secret of known) {
    // A long one is known by its start, since whoever wrote the text may have cut it.
    const start = secret.slice(0, LONGEST_MATCHED);
    for (let at = text.indexOf(start); at >= 0; at = text.indexOf(start, at + start.length))
      found.push([at, at + secret.length]);
  }
  for (const pattern of [KNOWN_SHAPES, ...AFTER_A_LABEL, ASSIGNED]) {
    for (const { index, 0: match, 1: label = "" } of text.matchAll(pattern))
      if (pattern !== ASSIGNED || !isProse || /\d/.test(match))
        found.push([index + label.length, index + match.length]);
  }
  const merged: Span[] = [];
  for (const span of found.sort(([a], [b]) => a - b)) {
    const last = merged.at(-1);
    if (last && span[0] < last[1]) last[1] = Math.max(last[1], span[1]);
    else merged.push(span);
  }
  return merged;
}

/** Replaces the secrets in a text, or in the part of it from `start` to `end`, even one that lies across either. */
export function replaceSecrets(
  text: string,
  { start = 0, end = text.length, ...options }: MaskOptions & { start?: number; end?: number },
  replace: (secret: string) => string = () => MASK,
): string {
  let [result, at] = ["", start];
  for (const [from, to] of secretSpans(text, options)) {
    if (to <= start || from >= end) continue;
    result += text.slice(at, Math.max(at, from)) + replace(text.slice(from, to));
    at = to;
  }
  return result + text.slice(at, Math.max(at, end));
}

export const maskSecrets = (text: string, known: readonly string[] = []) => replaceSecrets(text, { known });

export const maskProse = (text: string) => replaceSecrets(text, { isProse: true });

/** The fields of a caller's input that are used and not only shown, so that a mask would change what happens. */
const USED_AS_GIVEN = ["command", "toolArgs", "cwd", "base", "checkout", "id", "idempotencyKey", "by"];

/** Masks the secrets in everything that a caller wrote, apart from what is used as given. */
export const maskInput = <Input>(input: Input): Input =>
  mapStrings(input, (text, path) => (path.some((key) => USED_AS_GIVEN.includes(key)) ? text : maskProse(text)));
