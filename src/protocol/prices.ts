/** What tokens cost. */

import { z } from "zod";
import { LIMITS, name } from "../platform/limits.ts";
import { sum } from "../platform/statistics.ts";
import { TOKEN_TYPES, type Tokens } from "./calls/record.ts";

const dollars = z.number().min(0).max(1e6);
/** US dollars for a million tokens. */
const Price = z.strictObject({
  input: dollars,
  output: dollars,
  cacheRead: dollars.optional(),
  cacheWrite: dollars.optional(),
  cacheWrite1h: dollars.optional(),
});
type Price = z.infer<typeof Price>;

export const PriceTable = z.strictObject({
  date: z.iso.date("must be written as 2026-12-31"),
  models: z
    .record(name, Price)
    .refine((models) => Object.keys(models).length <= LIMITS.pricedModels, `more than ${LIMITS.pricedModels} models`),
});
export type PriceTable = z.infer<typeof PriceTable>;

const price = (input: number, output: number, cacheRead: number, cacheWrite?: number) => ({
  input,
  output,
  cacheRead,
  cacheWrite,
});
const claude = (input: number, output: number, cacheRead: number) => ({
  ...price(input, output, cacheRead, 1.25 * input),
  cacheWrite1h: 2 * input,
});

const LIST_PRICES: [models: string, Price][] = [
  ["claude-fable-5", claude(10, 50, 1)],
  ["claude-fable-5-1", claude(10, 50, 0.25)],
  ["claude-fable-5-2", claude(8, 40, 0.2)],
  ["claude-opus-4 claude-opus-4-1", claude(15, 75, 1.5)],
  ["claude-opus-4-5 claude-opus-4-6 claude-opus-4-7 claude-opus-4-8 claude-opus-5", claude(5, 25, 0.5)],
  ["claude-opus-5-5 claude-opus-5-6", claude(4, 20, 0.2)],
  ["claude-sonnet-4 claude-sonnet-4-5 claude-sonnet-4-6", claude(3, 15, 0.3)],
  ["claude-sonnet-5", claude(2, 10, 0.2)],
  ["claude-sonnet-5-5 claude-sonnet-5-6", claude(2, 10, 0.1)],
  ["claude-haiku-4-5", claude(1, 5, 0.1)],
  ["gpt-5 gpt-5-codex gpt-5.1 gpt-5.1-codex", price(1.25, 10, 0.125)],
  ["gpt-5-mini", price(0.25, 2, 0.025)],
  ["gpt-5.2 gpt-5.2-codex gpt-5.3-codex", price(1.75, 14, 0.175)],
  ["gpt-5.4", price(2.5, 15, 0.25)],
  ["gpt-5.4-mini", price(0.75, 4.5, 0.075)],
  ["gpt-5.5", price(5, 30, 0.5)],
  ["gpt-5.6-sol", price(4, 20, 0.4, 5)],
  ["gpt-5.6-terra", price(2, 12, 0.2, 2.5)],
  ["gpt-6.1-sol gpt-6.2-sol", price(2, 10, 0.1, 2.5)],
  ["gemini-2.5-flash", price(0.3, 2.5, 0.03)],
  ["gemini-3-flash-preview", price(0.5, 3, 0.05)],
  ["gemini-3.1-pro-preview", price(2, 12, 0.2)],
  ["gemini-3.5-flash", price(1.5, 9, 0.15)],
  ["gemini-3.6-flash gemini-3.7-flash gemini-3.8-flash", price(1.5, 7.5, 0.15)],
];

export const BUILT_IN_PRICES: PriceTable = {
  date: "2026-12-21",
  models: Object.fromEntries(
    LIST_PRICES.flatMap(([models, given]) => models.split(" ").map((model) => [model, given])),
  ),
};

/** A model's name without its provider or its release date, and with `4.5` and `4-5` spelt alike. */
const plain = (model: string) =>
  model
    .toLowerCase()
    .replace(/^.*(\/|anthropic\.)|([-@]\d{8}|-\d{4}-\d\d-\d\d)?(-v\d:\d)?(\[1m\])?$/g, "")
    .replaceAll(".", "-");

/** Makes the function that prices a model's tokens, in US dollars. It gives null for a model that the table lacks. */
export function pricing({ models }: PriceTable) {
  const named = Object.entries(models);
  const prices = new Map([...named.map(([model, given]) => [plain(model), given] as const), ...named]);
  return (model: string | null, tokens: Tokens): number | null => {
    const found = model === null ? undefined : (prices.get(model) ?? prices.get(plain(model)));
    if (!found) return null;
    const { input, output, cacheRead = input, cacheWrite = input, cacheWrite1h = cacheWrite } = found;
    const each = { input, output, cacheRead, cacheWrite, cacheWrite1h };
    return sum(TOKEN_TYPES.map((type) => tokens[type] * each[type])) / 1e6;
  };
}
