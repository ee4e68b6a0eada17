import { request } from "../local/client.ts";
import type { Target } from "../local/http.ts";
import { type RetryOptions, withRetries } from "../local/retry.ts";
import { Problem } from "../platform/errors.ts";
import { LIMITS } from "../platform/limits.ts";
import type { CallRecord, Ingested, Outcome } from "../protocol/calls/record.ts";
import type { Sink } from "./formats/format.ts";

const BATCH = 5000;

/** Sends calls in batches, in order, with one request in flight while the next batch is read. */
export class Uploader implements Sink {
  readonly totals: Ingested = { imported: 0, failedCalls: 0, refusedCalls: 0, duplicates: 0 };
  #calls: CallRecord[] = [];
  #outcomes: Outcome[] = [];
  #inFlight = Promise.resolve();

  constructor(
    private readonly target: Target,
    private readonly retry: RetryOptions = { whileUnreachable: true },
  ) {}

  call(call: CallRecord): void {
    this.#calls.push(call);
  }

  outcome(outcome: Outcome): void {
    this.#outcomes.push(outcome);
  }

  /** Sends batches for as long as `least` or more records are buffered. Does not wait for the last one's answer. */
  async drain(least = BATCH): Promise<void> {
    while (this.#calls.length + this.#outcomes.length >= least) {
      await this.#inFlight;
      this.#inFlight = this.#send(this.#calls.splice(0, BATCH), this.#outcomes.splice(0, BATCH));
      // Avoids an unhandled rejection. The failure is thrown where the promise is next awaited.
      this.#inFlight.catch(() => {});
    }
  }

  async finish(): Promise<void> {
    await this.drain(1);
    await this.#inFlight;
  }

  async #send(calls: CallRecord[], outcomes: Outcome[]): Promise<void> {
    if (Buffer.byteLength(JSON.stringify({ calls, outcomes })) > LIMITS.bulkBodyBytes) {
      const half = (list: unknown[]) => Math.ceil(list.length / 2);
      await this.#send(calls.splice(0, half(calls)), outcomes.splice(0, half(outcomes)));
      return this.#send(calls, outcomes);
    }
    const answer = await this.#post({ calls, outcomes });
    for (const count of Object.keys(this.totals) as (keyof Ingested)[]) this.totals[count] += answer[count];
  }

  #post(json: { calls: CallRecord[]; outcomes: Outcome[] }): Promise<Ingested> {
    return withRetries(() => request(this.target, (api) => api.calls.$post, { json }), this.retry).catch((error) => {
      throw error instanceof Problem && error.retryable
        ? new Problem(error.code, `${error.message} Import again to continue: nothing is counted twice.`)
        : error;
    });
  }
}
