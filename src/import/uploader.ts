import { request } from "../local/client.ts";
import type { Target } from "../local/http.ts";
import { type RetryOptions, withRetries } from "../local/retry.ts";
import { Problem } from "../platform/errors.ts";
import { LIMITS } from "../platform/limits.ts";
import type { CallRecord, Ingested, Outcome } from "../protocol/calls/record.ts";
import { type CallBatch, perTokenType, type UsageRecord } from "../protocol/calls/record.ts";
import type { Sink } from "./formats/format.ts";

const BATCH = 5000;

/** Sends calls in batches, in order, with one request in flight while the next batch is read. */
export class Uploader implements Sink {
  readonly totals: Ingested = { imported: 0, failedCalls: 0, refusedCalls: 0, duplicates: 0 };
  #calls: CallRecord[] = [];
  #outcomes: Outcome[] = [];
  #usage: UsageRecord[] = [];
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

  /** A message's tokens are logged with each of its parts, and the last has the final count. */
  usage(usage: UsageRecord): void {
    const last = this.#usage.at(-1);
    if (last?.id === usage.id)
      Object.assign(
        last,
        perTokenType((type) => Math.max(last[type], usage[type])),
      );
    else this.#usage.push(usage);
  }

  /** Sends batches for as long as `least` or more records are buffered. Does not wait for the last one's answer. */
  async drain(least = BATCH): Promise<void> {
    while (this.#calls.length + this.#outcomes.length + this.#usage.length >= least) {
      await this.#inFlight;
      this.#inFlight = this.#send({
        calls: this.#calls.splice(0, BATCH),
        outcomes: this.#outcomes.splice(0, BATCH),
        usage: this.#usage.splice(0, BATCH),
      });
      // Avoids an unhandled rejection. The failure is thrown where the promise is next awaited.
      this.#inFlight.catch(() => {});
    }
  }

  async finish(): Promise<void> {
    await this.drain(1);
    await this.#inFlight;
  }

  async #send(batch: CallBatch): Promise<void> {
    if (Buffer.byteLength(JSON.stringify(batch)) > LIMITS.bulkBodyBytes) {
      const half = <Item>(list: Item[]) => list.splice(0, Math.ceil(list.length / 2));
      await this.#send({ calls: half(batch.calls), outcomes: half(batch.outcomes), usage: half(batch.usage) });
      return this.#send(batch);
    }
    const answer = await this.#post(batch);
    for (const count of Object.keys(this.totals) as (keyof Ingested)[]) this.totals[count] += answer[count];
  }

  #post(json: CallBatch): Promise<Ingested> {
    return withRetries(() => request(this.target, (api) => api.calls.$post, { json }), this.retry).catch((error) => {
      throw error instanceof Problem && error.retryable
        ? new Problem(error.code, `${error.message} Import again to continue: nothing is counted twice.`)
        : error;
    });
  }
}
