import { maskSecrets } from "../../platform/secrets.ts";

function* valuesIn(value: unknown): Iterable<string> {
  if (typeof value === "object" && value !== null) for (const child of Object.values(value)) yield* valuesIn(child);
  else if (typeof value === "string" || typeof value === "number") yield String(value);
}

/** Masks argument values in an error. Errors often quote them, whole or in part, and the log must not keep them. */
export function withoutValues(error: string, args: unknown): string {
  let text = maskSecrets(error).slice(0, 2000);
  const values = [...valuesIn(args)]
    .slice(0, 200)
    .map((value) => maskSecrets(value))
    .filter(({ length }) => length >= 3);
  for (const value of values.sort((a, b) => b.length - a.length)) {
    text = text.replaceAll(value, "<value>");
    // A long value may be quoted in part, so the text ends where its start appears.
    const at = value.length > 60 ? text.indexOf(value.slice(0, 24)) : -1;
    if (at >= 0) text = `${text.slice(0, at)}<value>`;
  }
  return text;
}
