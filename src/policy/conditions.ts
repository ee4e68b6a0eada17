import { type Condition, fold, type ValueTest } from "../protocol/policy/model.ts";

const AMBIGUOUS = Symbol("two keys that differ only in case");

/** The argument at `path`, or `AMBIGUOUS` if a key is also there in another case, since a server may read either. */
export function argumentAt(args: unknown, path: string[]): unknown {
  let value = args;
  for (const key of path) {
    if (typeof value !== "object" || value === null) return undefined;
    const folded = fold(key);
    if (!Array.isArray(value) && Object.keys(value).some((other) => other !== key && fold(other) === folded))
      return AMBIGUOUS;
    value = Object.hasOwn(value, key) ? (value as Record<string, unknown>)[key] : undefined;
  }
  return value;
}

/**
 * Tests a value against a condition. Returns null if `given` is missing, ambiguous or of the wrong type, and the caller
 * then takes whichever answer refuses the call.
 */
export function compare(
  given: unknown,
  { op, value, pattern }: ValueTest & Pick<Condition, "pattern">,
): boolean | null {
  if (given === AMBIGUOUS || (typeof given === "number" && !Number.isFinite(given))) return null;
  switch (op) {
    case "exists":
      return (given !== undefined) === value;
    case "eq":
    case "neq":
      return typeof given === typeof value ? (given === value) === (op === "eq") : null;
    case "in":
    case "not_in": {
      const list = value as unknown[];
      const comparable = list.length ? list.some((item) => typeof item === typeof given) : given !== undefined;
      return comparable ? list.includes(given) === (op === "in") : null;
    }
    case "regex":
      return typeof given === "string" && pattern ? pattern.test(given) : null;
    case "contains":
      if (Array.isArray(given))
        return given.includes(value) || (given.every((item) => typeof item === typeof value) ? false : null);
      return typeof given === "string" && typeof value === "string" ? given.includes(value) : null;
    default: {
      const bound = value as number;
      if (typeof given !== "number") return null;
      return { lt: given < bound, lte: given <= bound, gt: given > bound, gte: given >= bound }[op];
    }
  }
}

export const holds = (args: unknown, condition: Condition) => compare(argumentAt(args, condition.path), condition);

export const describeCondition = ({ path, op, value }: Condition) =>
  `args.${path.join(".")} ${op} ${JSON.stringify(value)}`;
