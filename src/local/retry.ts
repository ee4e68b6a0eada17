import { setTimeout as sleep } from "node:timers/promises";
import { Problem } from "../platform/errors.ts";
import { Unreachable } from "./http.ts";

export interface RetryOptions {
  /** How long to go on after the first failure. */
  forMs?: number;
  /** Also retry when the server gives no answer, as during a restart. */
  whileUnreachable?: boolean;
  onFirstRetry?: (problem: Problem) => void;
}

const FIRST_WAIT_MS = 250;
const LONGEST_WAIT_MS = 1000;

/** Repeats a request while the server says to retry it. Only for requests that are safe to repeat. */
export async function withRetries<Result>(
  request: () => Promise<Result>,
  { forMs = 5000, whileUnreachable = false, onFirstRetry }: RetryOptions = {},
): Promise<Result> {
  let deadline: number | undefined;
  for (let waitMs = FIRST_WAIT_MS; ; waitMs = Math.min(2 * waitMs, LONGEST_WAIT_MS)) {
    try {
      return await request();
    } catch (error) {
      if (!(error instanceof Problem && error.retryable)) throw error;
      if (error instanceof Unreachable && !whileUnreachable) throw error;
      if (deadline === undefined) onFirstRetry?.(error);
      deadline ??= Date.now() + forMs;
      if (Date.now() + waitMs > deadline) throw error;
      await sleep(waitMs);
    }
  }
}
