import { go } from "./go.ts";
import { java } from "./java.ts";
import { javascript } from "./javascript.ts";
import type { Language } from "./language.ts";
import { python } from "./python.ts";
import { rust } from "./rust.ts";

const LANGUAGES = [javascript, python, go, rust, java];

export const languageOf = (path: string): Language | undefined =>
  LANGUAGES.find(({ extensions }) => extensions.test(path));

const UNPARSED =
  /\.(c|cc|cpp|cxx|h|hh|hpp|m|mm|cs|fs|kt|scala|groovy|clj|rb|php|swift|dart|exs?|erl|hs|lua|pl|t|r|jl|zig|sh|bash|bats|ps1|vue|svelte|astro|coffee|pyi|pyx)$/i;

/** Whether a file is code, in a language that Waybill parses or not. */
export const isCode = (path: string) => !!languageOf(path) || UNPARSED.test(path);
