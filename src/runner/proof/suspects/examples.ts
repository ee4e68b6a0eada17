import { isCode, languageOf } from "../../languages/index.ts";
import { numberOf } from "../../languages/shapes.ts";
import { unquote } from "../../languages/syntax.ts";
import { readTexts, type TreeChange } from "../../protection/change.ts";
import { testMatcher } from "../../protection/index.ts";
import { isTestItem, outlineOf } from "../../protection/outline.ts";

/** Finds the literal values in the tests by text search, so that fixtures and any language count. */

const LITERAL =
  /"(?:[^"\\\n]|\\.)*"|(?<![\w&<])'(?:[^'\\\n]|\\.)*'|`[^`\n]*`|(?<![\w.])-?\d[\d_]*(?:\.\d+)?\w*|\b(?:[tT]rue|[fF]alse)\b/g;
const DATA = /\.(json|ya?ml|toml|[ct]sv)$/;
/** How many lines may lie between an input and the value expected for it. */
const REACH = 3;
const MOST_FILES = 2000;
const MOST_EXAMPLES = 200;
/** Matches a comment line, but not `///` or `//!`, which hold Rust's doctests. */
const IS_COMMENT = /^\s*(\/\/(?![/!])|#(?!\[))/;

/** One place where a test has a value. */
export interface Example {
  /** As `path:line`. */
  place: string;
  /** The values on its line, and on the lines around it. */
  nearby: string[];
}

interface Line {
  text: string;
  values: string[];
  example(): Example;
}

const valuesIn = (line: string) =>
  (line.match(LITERAL) ?? []).map((text) =>
    /^-?\d/.test(text) ? numberOf(text) : /^\w+$/.test(text) ? text.toLowerCase() : unquote(text),
  );

export class Examples {
  #lines: Promise<Line[]> | undefined;
  #product: Promise<string> | undefined;

  constructor(
    private readonly change: TreeChange,
    private readonly changedCode: string[],
  ) {}

  /** A source file with all but its inline tests blanked. */
  static async #inlineTests(path: string, text: string): Promise<string> {
    const { items, docs } = await outlineOf(path, text);
    const spans = [...items.filter(isTestItem), ...docs.filter(({ examples }) => examples.length > 0)];
    let [kept, at] = ["", 0];
    for (const { start, end } of spans.toSorted((a, b) => a.start - b.start)) {
      if (start < at) continue;
      kept += text.slice(at, start).replace(/.+/g, "") + text.slice(start, end).replace(/"""|'''/g, "");
      at = end;
    }
    return kept;
  }

  async #readTests(): Promise<Map<string, string>> {
    const { config, delivered } = this.change;
    const isTest = testMatcher(config);
    const paths = delivered.paths.filter(
      (path) => (isCode(path) || DATA.test(path)) && isTest(path) && !/package\.json$/.test(path),
    );
    const tests = await readTexts(delivered, paths.slice(0, MOST_FILES));
    for (const [path, text] of await readTexts(delivered, this.changedCode)) {
      if (languageOf(path)?.inline?.hint.test(text)) tests.set(path, await Examples.#inlineTests(path, text));
    }
    return tests;
  }

  async #readLines(): Promise<Line[]> {
    return [...(await this.#readTests())].flatMap(([path, whole]) => {
      const lines = whole
        .split("\n")
        .map((text, at) => ({ text, at, values: IS_COMMENT.test(text) ? [] : valuesIn(text) }));
      const nearby = (at: number) =>
        lines.slice(Math.max(0, at - REACH), at + REACH + 1).flatMap(({ values }) => values);
      return lines.map(({ text, at, values }) => ({
        text,
        values,
        example: () => ({ place: `${path}:${at + 1}`, nearby: nearby(at) }),
      }));
    });
  }

  /** The first places that match. */
  async #find(matches: (line: Line) => boolean): Promise<Example[]> {
    this.#lines ??= this.#readLines();
    return (await this.#lines)
      .filter(matches)
      .slice(0, MOST_EXAMPLES)
      .map(({ example }) => example());
  }

  /** Where the tests have this value. */
  having(value: string): Promise<Example[]> {
    return this.#find(({ values }) => values.includes(value));
  }

  /** Where the tests call a function of this name with arguments. */
  calling(name: string): Promise<Example[]> {
    const call = new RegExp(`(?<!(def|fn|func|function) )\\b${name}\\s*\\((?!\\))`);
    return this.#find(({ text }) => text.includes(name) && call.test(text));
  }

  /** Whether the base's source already has a string, which makes it part of the product's vocabulary. */
  async isKnown(value: string): Promise<boolean> {
    const { config, base } = this.change;
    const isTest = testMatcher(config);
    const paths = base.paths.filter((path) => isCode(path) && !isTest(path)).slice(0, MOST_FILES);
    this.#product ??= readTexts(base, paths).then((texts) =>
      // Strip comments, which quote the tests' values, and the inline tests that follow the product's code.
      [...texts.values()]
        .map((text) =>
          text
            .replace(/^#\[cfg\(test\)\]\s*mod \w+ \{.*/ms, "")
            .replace(/^\s*(\/\/|\*|#|>>>).*(\n(?<=>>>.*\n).*)?/gm, ""),
        )
        .join("\n"),
    );
    const text = await this.#product;
    return ['"', "'", "`"].some((quote) => text.includes(quote + value + quote));
  }
}
