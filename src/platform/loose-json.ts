/** Readers for JSON that others wrote. A value of the wrong type reads as absent. */
export type Fields = Record<string, unknown>;

export const isFields = (value: unknown): value is Fields =>
  typeof value === "object" && value !== null && !Array.isArray(value);

export const fields = (value: unknown): Fields => (isFields(value) ? value : {});

export const items = (value: unknown): Fields[] => (Array.isArray(value) ? value.filter(isFields) : []);

export const word = (value: unknown): string | undefined =>
  typeof value === "string"
    ? value.trim().normalize() || undefined
    : typeof value === "number"
      ? String(value)
      : undefined;

export const amount = (value: unknown): number | undefined => {
  const number = Number(word(value));
  return Number.isFinite(number) && number >= 0 ? number : undefined;
};

export function jsonIn(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

/**
 * Whether a call id is globally unique, as model providers' long random ids are. A short one, such as `call_0`, recurs
 * from one agent session to the next.
 */
export const isGlobalId = (id: string) => id.length >= 20 && id.length <= 500;

/** A copy of a JSON value with each string changed. `path` holds the names of the fields that lead to the string. */
export function mapStrings<Value>(
  value: Value,
  change: (text: string, path: string[]) => string,
  path: string[] = [],
): Value {
  if (typeof value === "string") return change(value, path) as Value;
  if (Array.isArray(value)) return value.map((item) => mapStrings(item, change, path)) as Value;
  if (!isFields(value)) return value;
  const entries = Object.entries(value).map(([key, field]) => [key, mapStrings(field, change, [...path, key])]);
  return Object.fromEntries(entries) as Value;
}
