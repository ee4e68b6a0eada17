/** Tells a caller which of its arguments a tool does not take, at any depth. */

import { fields, isFields } from "../platform/loose-json.ts";
import { clip, some } from "../platform/text.ts";

interface Unknown {
  path: string;
  /** Where it is, and what may be there. */
  place: string;
  known: string[];
}

function unknownIn(value: unknown, schema: unknown, place: string): Unknown[] {
  const { items, properties } = fields(schema);
  if (Array.isArray(value)) return items ? value.flatMap((item) => unknownIn(item, items, place)) : [];
  if (!isFields(properties)) return [];
  return Object.entries(fields(value)).flatMap(([key, field]) => {
    const path = place ? `${place}.${key}` : key;
    return Object.hasOwn(properties, key)
      ? unknownIn(field, properties[key], path)
      : { path, place, known: Object.keys(properties) };
  });
}

/** A sentence that names the arguments that a tool's JSON Schema lacks. Null if there are none. */
export function notUnderstoodBy(
  { name, inputSchema }: { name: string; inputSchema: unknown },
  args: unknown,
): string | null {
  const unknown = unknownIn(args, inputSchema, "");
  if (!unknown[0]) return null;
  const { place, known } = unknown[0];
  const paths = [...new Set(unknown.map(({ path }) => path))];
  return `Ignored: ${clip(some(paths), 200)}. ${place || name} takes ${known.join(", ") || "no arguments"}.`;
}
