import type { z } from "zod";

const STATUS = {
  invalid: 400,
  unauthenticated: 401,
  forbidden: 403,
  not_found: 404,
  conflict: 409,
  too_large: 413,
  rate_limited: 429,
  internal: 500,
  unavailable: 503,
} as const;

export type ProblemCode = keyof typeof STATUS;

/** An error whose message is written for the caller. Any other exception's text stays in the server's log. */
export class Problem extends Error {
  constructor(
    readonly code: ProblemCode,
    message: string,
    /** Whether the same request may succeed if it is sent again at once. */
    readonly retryable: boolean = code === "unavailable" || code === "rate_limited",
  ) {
    super(message);
  }

  get status() {
    return STATUS[this.code];
  }
}

/** The `_meta` key under which a failed tool call gives its `{ code, retryable }`. */
export const TOOL_ERROR_KEY = "waybill/error";

export const messageOf = (error: unknown) => (error instanceof Error ? error.message : String(error));

/** Validates `value` against `schema`, or throws a Problem that names the invalid fields. */
export function parse<Schema extends z.ZodType>(schema: Schema, value: unknown, what: string): z.output<Schema> {
  const parsed = schema.safeParse(value);
  if (parsed.success) return parsed.data;
  const issues = parsed.error.issues
    .slice(0, 8)
    .map(({ path, message }) => (path.length ? `${path.join(".")}: ${message}` : message));
  throw new Problem("invalid", `Invalid ${what}. ${issues.join("; ")}`);
}
