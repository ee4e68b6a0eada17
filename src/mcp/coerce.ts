import { parseJson } from "../platform/limits.ts";
import type { JsonSchema } from "./listing.ts";

const NUMBER = /^-?\d+(\.\d+)?(e[+-]?\d+)?$/i;

function fromText(text: string, { type, enum: choices }: JsonSchema): unknown {
  const word = text.trim();
  if (type === "number" || type === "integer") return NUMBER.test(word) ? Number(word) : text;
  if (type === "boolean") return /^(true|false)$/i.test(word) ? word.toLowerCase() === "true" : text;
  if (type !== "object" && type !== "array") return choices?.find((choice) => choice === word.toLowerCase()) ?? text;
  try {
    return parseJson(word);
  } catch {
    return text;
  }
}

/**
 * Reads arguments as clients really send them: "4" for 4, "true" for true, null for an absent field, objects as JSON
 * text. What cannot be read so is left as it is, for validation to refuse by name.
 */
export function coerce(given: unknown, schema: JsonSchema): unknown {
  const value = typeof given === "string" ? fromText(given, schema) : given;
  const { items, properties } = schema;
  if (Array.isArray(value)) return items ? value.map((item) => coerce(item, items as JsonSchema)) : value;
  if (typeof value !== "object" || value === null || !properties) return value;
  return Object.fromEntries(
    Object.entries(value)
      .filter(([, field]) => field !== null)
      .map(([key, field]) => [
        key,
        Object.hasOwn(properties, key) ? coerce(field, properties[key] as JsonSchema) : field,
      ]),
  );
}
