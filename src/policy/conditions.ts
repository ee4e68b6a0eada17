import { AMBIGUOUS, argumentAt, type Condition, EACH, type ValueTest } from "../protocol/policy/model.ts";
import { isWithin, type Place } from "../protocol/policy/paths.ts";

type Truth = boolean | null;

export const anyOf = (results: Truth[]): Truth => results.includes(true) || (results.includes(null) ? null : false);
export const allOf = (results: Truth[]): Truth => !results.includes(false) && (results.includes(null) ? null : true);
const negatedIf = (isNegated: boolean, result: Truth) => (result === null ? null : result !== isNegated);

/**
 * Tests a value against a condition. Returns null if `given` is missing, ambiguous or of the wrong type, and the caller
 * then takes whichever answer refuses the call.
 */
export function compare(
  given: unknown,
  { op, value, pattern }: ValueTest & Pick<Condition, "pattern">,
  place: Place = {},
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
    case "within":
    case "not_within": {
      const inside = [value as string | string[]].flat().map((folder) => isWithin(folder, given, place));
      return negatedIf(op === "not_within", anyOf(inside));
    }
    case "glob":
    case "not_glob":
      return negatedIf(op === "not_glob", typeof given === "string" && pattern ? pattern.test(given) : null);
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

/** Tests a call's arguments. `ofList` says how a list's elements count: any for a denial, and all for a requirement. */
export function holds(args: unknown, condition: Condition, ofList: typeof anyOf, place?: Place): Truth {
  const each = condition.path.indexOf(EACH);
  if (each < 0) return compare(argumentAt(args, condition.path), condition, place);
  const list = argumentAt(args, condition.path.slice(0, each));
  const rest = { ...condition, path: condition.path.slice(each + 1) };
  return Array.isArray(list) ? ofList(list.map((element) => holds(element, rest, ofList, place))) : null;
}

export const describePath = (path: string[]) => ["args", ...path].join(".").replaceAll(`.${EACH}`, EACH);

export const describeCondition = ({ path, op, value }: Condition) =>
  `${describePath(path)} ${op} ${JSON.stringify(value)}`;
