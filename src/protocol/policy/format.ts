import { z } from "zod";
import { RISK_CLASSES } from "../../platform/risk.ts";
import { OPERATORS, SCOPES } from "./model.ts";

/** The shape of a policy file: PolicyLayer's hosted format, its Intercept format, and our additions to either. */

export const WINDOWS = { minute: 60_000, hour: 3_600_000, day: 86_400_000 };

/** A case-insensitive enum. */
const word = <const Words extends readonly [string, ...string[]]>(words: Words) =>
  z.preprocess(
    (given) => words.find((known) => known.toLowerCase() === String(given).trim().toLowerCase()) ?? given,
    z.enum(words),
  );

/** A strict object that reads null as empty, since YAML gives null for a key with nothing after it. */
const mapping = <Shape extends z.ZodRawShape>(shape: Shape) =>
  z.preprocess((given) => given ?? {}, z.strictObject(shape));
const items = <Item extends z.ZodType>(item: Item) => z.preprocess((given) => given ?? [], z.array(item));

const name = z.string().min(1, "must not be empty");
const message = z.string().max(1000).optional();
const scope = word(SCOPES).optional();

const ConditionSource = z.strictObject({ path: name, op: word(OPERATORS), value: z.unknown() });
export type ConditionSource = z.infer<typeof ConditionSource>;

const Entry = z.strictObject({ name: name.optional(), conditions: z.array(ConditionSource), on_deny: message });

const counter = {
  counter: name,
  window: word(["minute", "hour", "day"]),
  scope,
  increment: z.number().optional(),
  increment_from: name.optional(),
};
const CounterSource = z.strictObject(counter);
export type CounterSource = z.infer<typeof CounterSource>;

const InterceptRule = z.strictObject({
  name,
  on_deny: message,
  action: word(["deny", "evaluate"]).optional(),
  rate_limit: z
    .string()
    .regex(/^[1-9]\d*\s*\/\s*(minute|hour|day)$/i, "write it as N/minute, N/hour or N/day, with N at least 1")
    .optional(),
  conditions: z.array(ConditionSource).optional(),
  state: CounterSource.optional(),
});
export type InterceptRule = z.infer<typeof InterceptRule>;

const rules = {
  rules: items(InterceptRule).optional(),
  action: word(["allow", "deny"]).optional(),
  reason: message,
  deny_if: items(Entry).optional(),
  require: items(Entry).optional(),
  limits: items(z.strictObject({ ...counter, max: z.number().min(0), on_deny: message })).optional(),
  rate_limit: z.strictObject({ max: z.int().min(0), window: z.int().min(1) }).optional(),
  approval: z.boolean().optional(),
  approval_if: items(Entry).optional(),
  stuck_loop: z.strictObject({ failures: z.int().min(1), seconds: z.int().min(1).max(86_400) }).optional(),
};
const Rules = mapping(rules);
export type RulesSource = z.infer<typeof Rules>;

const top = {
  version: z.literal(["1", 1], 'must be "1"'),
  description: z.string().optional(),
  default: word(["allow", "deny"]).optional(),
  when_down: word(["allow", "deny"]).optional(),
  hide: z.preprocess((given) => (typeof given === "string" ? [given] : given), items(name)).optional(),
  all_tools: Rules.optional(),
  classes: mapping(Object.fromEntries(RISK_CLASSES.map((risk) => [risk, Rules.optional()]))).optional(),
  tools: z
    .preprocess((given) => given ?? {}, z.record(name, mapping({ ...rules, risk: word(RISK_CLASSES).optional() })))
    .optional(),
};
export const PolicySource = z.strictObject(top);
export type PolicySource = z.infer<typeof PolicySource>;

/** Every key of the format, for suggesting the nearest to a misspelt one. */
export const KEYS = [top, rules, counter, InterceptRule.shape, ConditionSource.shape]
  .flatMap(Object.keys)
  .concat("max", "failures", "seconds", "risk", RISK_CLASSES);
