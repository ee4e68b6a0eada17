import { join } from "node:path";
import { FileCache } from "../../local/file-cache.ts";
import { sha256 } from "../../platform/crypto.ts";
import type { Code } from "../languages/code.ts";
import { isFunction, nameOf } from "../languages/shapes.ts";
import type { ProbeContext } from "../probes/context.ts";
import { type ChangedFile, textOfLine } from "./changed-code.ts";
import type { MutationSite } from "./mutants.ts";
import type { Mutation } from "./mutations.ts";

/** Caches the status of mutants, for as long as their code and the tests stay the same. */

const VERSION = 3;
const MOST_KEPT = 300;

export interface MutantStatus {
  outcome: "killed" | "survived" | "unbuilt";
  killers: string[];
  /** Whether it only made the code crash, which any test that runs the code would notice. */
  crashed?: boolean;
}

const outermostFunction = (node: Code | undefined) => node && [node, ...node.ancestors()].findLast(isFunction);
const wordsIn = (text: string) => new Set(text.match(/\w+/g));

export class MutantCache {
  readonly #cache: FileCache<MutantStatus>;
  /** Each changed function, and each changed line outside a function, whose name is "". */
  readonly #parts: { name: string; text: string }[];

  /** `setting` is all that a mutant's status depends on, apart from the parsed files. */
  constructor(
    { repository }: ProbeContext,
    files: ChangedFile[],
    private readonly setting: unknown,
  ) {
    this.#cache = new FileCache(join(repository.cache, "mutants"), MOST_KEPT);
    this.#parts = files.flatMap(({ path, hunks }) => {
      const lines = hunks.flatMap(({ added, removed }) => [...added, ...removed]);
      const units = new Set(lines.map((line) => outermostFunction(line.tokens.at(-1)) ?? line));
      return [...units].map((unit) =>
        "number" in unit
          ? { name: "", text: `${path} ${textOfLine(unit)}` }
          : { name: nameOf(unit), text: `${path} ${unit.phrase}` },
      );
    });
  }

  /** A mutant's cache key. It covers the mutant's function, and the changed functions that call it or that it calls. */
  #keyOf({ file }: MutationSite, { node, edit }: Mutation) {
    const owner = outermostFunction(node);
    const [unit, name] = [owner ?? file.after, owner ? nameOf(owner) : ""];
    const { phrase } = unit;
    const mentioned = wordsIn(phrase);
    const related = this.#parts.filter(
      (part) => !name || !part.name || mentioned.has(part.name) || wordsIn(part.text).has(name),
    );
    const before = (offset: number) => unit.tokens().filter(({ start }) => start < offset).length;
    const mutant = [file.path, phrase, before(edit.start), before(edit.end), edit.text];
    return sha256(JSON.stringify([VERSION, this.setting, mutant, related]));
  }

  get = (site: MutationSite, mutation: Mutation) => this.#cache.get(this.#keyOf(site, mutation));

  set = (site: MutationSite, mutation: Mutation, status: MutantStatus) =>
    this.#cache.set(this.#keyOf(site, mutation), status);
}
