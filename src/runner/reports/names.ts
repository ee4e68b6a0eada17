/** The names of tests: how Waybill writes them, and how people do. */

export const SEPARATOR = " › ";

/** Masks what differs from run to run: Java's lambdas and identity hashes, addresses, and temporary folders. */
export const stableName = (name: string) =>
  name
    .replace(/(?<=\$\$Lambda)(\$\d+)?\/(0x[\da-f]+|\d+)/g, "")
    .replace(/(?<=[\w$;])@[\da-f]{4,8}(?!\w|\.\w)/g, "@…")
    .replace(/(?<![a-z\d])0x[\da-f]{9,16}(?![a-z\d])/gi, "0x…")
    .replace(
      /(?<![a-z\d.])(\/private)?\/(tmp|var\/folders\/[\w+-]+\/[\w+-]+\/T)\/[\w.-]{6,}(\/pytest-\d+)?/g,
      "/tmp/…",
    );

/** The tests that a Go subtest is part of: `TestA/b/c` gives `TestA` and `TestA/b`. */
export const parentsOf = (name: string) => Array.from(name.matchAll(/\//g), ({ index }) => name.slice(0, index));

interface Named {
  id: string;
  name: string;
}

/** Splits a scope into parts at any separator, since pytest reports `tests/test_a.py` as `tests.test_a`. */
const partsOf = (scope: string) =>
  scope
    .replace(/\.py(?=::| [>›] )/, "")
    .split(/ [>›] |::|[/.#$]/)
    .filter(Boolean);

/** A name, and the name of the function that it is one case of: `test_a[1]`, `adds(int)[2]`, `TestA/sub`. */
function spellingsOf(name: string): string[] {
  const [, func] = /^([\w$]+)[[(].*[\])]$/s.exec(name) ?? [];
  return [name, ...(func ? [func] : []), ...(/^(Test|Fuzz)\w*\//.test(name) ? parentsOf(name) : [])];
}

function isNamedBy(entry: string, { id, name }: Named): boolean {
  if (entry === id) return true;
  const scope = id.slice(0, id.length - name.length);
  // Jest and Mocha print a test's suites and name with spaces between them.
  const titles = id.split(/ [>›] /);
  if (titles.some((_, from) => titles.slice(from).join(" ") === entry)) return true;
  // A Rust path goes from the crate to the module, with no file between.
  const scopes = [scope, scope.replace(/ › \S+\.rs › /, SEPARATOR)].map(partsOf);
  return spellingsOf(name).some((spelling) => {
    if (!entry.endsWith(spelling)) return false;
    const written = entry.slice(0, entry.length - spelling.length);
    if (written === "") return true;
    const parts = partsOf(written);
    if (parts.length === 0 || !/( [>›] |::|[.#])$/.test(written)) return false;
    return scopes.some((own) => parts.every((part, at) => part === own[own.length - parts.length + at]));
  });
}

/** Returns a predicate for whether an entry names a test: its full own name, after any trailing part of its scope. */
export function listedIn(entries: string[]): (test: Named) => boolean {
  const stable = entries.map(stableName);
  return (test) => stable.some((entry) => isNamedBy(entry, test));
}
