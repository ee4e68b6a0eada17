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
  ) {
    super(message);
  }

  get status() {
    return STATUS[this.code];
  }

  get retryable() {
    return this.code === "unavailable" || this.code === "rate_limited";
  }
}

/** The `_meta` key under which a failed tool call gives its `{ code, retryable }`. */
export const TOOL_ERROR_KEY = "waybill/error";

/** Whether storage failed. D1 marks that by a prefix, Durable Objects by flags; drizzle wraps either as a `cause`. */
function isStorageFault(error: unknown): boolean {
  if (!(error instanceof Error)) return false;
  if ("retryable" in error || "overloaded" in error) return true;
  return (error.message.startsWith("D1_") && !error.message.includes("SQLITE_")) || isStorageFault(error.cause);
}

/** Converts an exception to a Problem. An unexpected one is logged, and becomes a storage outage or internal error. */
export function toProblem(error: unknown): Problem {
  if (error instanceof Problem) return error;
  const reference = crypto.randomUUID().slice(0, 8);
  console.error(`error ${reference}`, error);
  return isStorageFault(error)
    ? new Problem("unavailable", `Storage is briefly unavailable. Retry in a few seconds. (reference ${reference})`)
    : new Problem("internal", `Waybill failed on this request. Look for ${reference} in the server's log.`);
}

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
