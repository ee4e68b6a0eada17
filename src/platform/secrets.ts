const MASK = "[masked]";
const SECRET_NAME = /token|secret|passw(or)?d|credential|(api|access|private)_?key|_key$|_auth$|_dsn$/i;
const SHORTEST_SECRET = 8;

/** Well-known credential formats. Every quantifier is bounded or unambiguous, so matching takes linear time. */
const KNOWN_SHAPES = new RegExp(
  [
    /\bwb_[a-z]{4,8}_[\w-]{20,}/,
    /\b(?:gh[pousr]|github_pat|npm|hf)_\w{20,}/,
    /\b(?:sk|rk|glpat|xox[abeprs])[-_][\w-]{16,}/,
    /\b(?:AKIA|ASIA)[A-Z0-9]{16}\b/,
    /\bAIza[\w-]{30,}/,
    /(?<![\w-])eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]{8,}/,
    /-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----[\w\s+/=\\]*/,
  ]
    .map((shape) => shape.source)
    .join("|"),
  "g",
);
const AFTER_A_LABEL = [
  /(\b(?:Bearer|Authorization: Basic) )[\w.~+/=-]{12,}/gi,
  /(:\/\/[^\s:@/]{0,100}:)[^\s@/]{1,200}(?=@)/g,
  /((?:token|secret|password|passwd|api[_-]?key|access[_-]?key)(?:=["']?|"?: ?"))[^\s"'&]{6,}/gi,
];

/** The values of variables whose names say they are secret, line by line, longest first. */
export const secretsIn = (variables: Record<string, string | undefined>): string[] =>
  Object.entries(variables)
    .flatMap(([name, value]) => (value && SECRET_NAME.test(name) ? value.split(/\r?\n/) : []))
    .filter((value) => value.length >= SHORTEST_SECRET)
    .sort((a, b) => b.length - a.length);

export function maskSecrets(text: string, known: readonly string[] = []): string {
  let masked = text;
  for (const secret of known) masked = masked.replaceAll(secret, MASK);
  masked = masked.replace(KNOWN_SHAPES, MASK);
  for (const pattern of AFTER_A_LABEL) masked = masked.replace(pattern, `$1${MASK}`);
  return masked;
}
