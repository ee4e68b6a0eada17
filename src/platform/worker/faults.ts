import { DrizzleQueryError } from "drizzle-orm/errors";
import { Problem } from "../errors.ts";
import { maskSecrets } from "../secrets.ts";

/** What the Worker does with an exception that it did not expect. */

/** The error of the database itself. drizzle wraps it in one that quotes the query's bound values. */
export const withoutBoundValues = (error: unknown) => (error instanceof DrizzleQueryError ? error.cause : error);

function describe(given: unknown): string {
  const error = withoutBoundValues(given);
  if (!(error instanceof Error)) return String(error);
  const query = given instanceof DrizzleQueryError ? `\nin ${given.query}` : "";
  const cause = error.cause ? `\ncaused by ${describe(error.cause)}` : "";
  // D1 quotes a value that it cannot bind.
  return (error.stack ?? error.message).replace(/(?<=not supported for value ).*/, "…") + query + cause;
}

/** Writes a fault to the server's log, with no bound value or secret. */
export const logFault = (what: string, error: unknown) => console.error(`${what}: ${maskSecrets(describe(error))}`);

/** How storage failed, if it did. D1 says so in its message, and Durable Objects by flags. */
function storageFaultOf(error: unknown): "overloaded" | "transient" | null {
  if (!(error instanceof Error)) return null;
  const { overloaded, retryable } = error as { overloaded?: boolean; retryable?: boolean };
  const isD1 = error.message.startsWith("D1_ERROR") && !error.message.includes("SQLITE_");
  if (overloaded || (isD1 && /overloaded/.test(error.message))) return "overloaded";
  return retryable || isD1 ? "transient" : storageFaultOf(error.cause);
}

/** Converts an exception to a Problem. An unexpected one is logged, and becomes a storage outage or internal error. */
export function toProblem(error: unknown): Problem {
  if (error instanceof Problem) return error;
  const id = crypto.randomUUID().slice(0, 8);
  logFault(`error ${id}`, error);
  const fault = storageFaultOf(error);
  if (!fault) return new Problem("internal", `Waybill failed on this request. Look for ${id} in the server's log.`);
  const message =
    fault === "transient"
      ? "Storage is briefly unavailable. Retry in a few seconds."
      : "Storage is overloaded, and retries make that worse. Send fewer requests, and wait a minute before this one.";
  return new Problem("unavailable", `${message} (reference ${id})`, fault === "transient");
}
