import { request } from "../../local/client.ts";
import type { Target } from "../../local/http.ts";
import { withRetries } from "../../local/retry.ts";
import { Problem } from "../../platform/errors.ts";
import { LIMITS } from "../../platform/limits.ts";
import { RECORDS_PER_REQUEST, type SyncCursor, type SyncRecord, type SyncResult } from "../../protocol/sync.ts";

const BYTES_PER_REQUEST = 2 * 2 ** 20;
/** The most run and output records in a request. Each calls a Durable Object, and a request's calls are limited. */
const RUN_RECORDS_PER_REQUEST = 50;

async function* withOutput(source: Target, records: SyncRecord[]): AsyncIterable<SyncRecord> {
  for (const record of records) {
    yield record;
    for (let after = 0; record.type === "run"; ) {
      const chunks = await request(source, (api) => api.records.output[":id"].$get, {
        param: { id: record.id },
        query: { after: `${after}` },
      });
      if (chunks.length === 0) break;
      yield { type: "output", id: record.id, data: chunks.map(({ cursor: _, ...chunk }) => chunk) };
      after = chunks.at(-1)?.cursor as number;
    }
  }
}

/** Everything after `from`, a page at a time, each run followed by its output. */
export async function* pagesOf(
  source: Target,
  from: SyncCursor,
): AsyncIterable<{ records: AsyncIterable<SyncRecord>; cursor: SyncCursor }> {
  for (let cursor = from, more = true; more; ) {
    const query = { changes: `${cursor.changes}`, calls: `${cursor.calls}` };
    const page = await request(source, (api) => api.records.$get, { query });
    ({ cursor, more } = page);
    yield { records: withOutput(source, page.records), cursor };
  }
}

/** Gathers records into requests, and counts what was sent and refused. */
export class Sender {
  readonly sent: Record<string, number> = {};
  readonly refused: SyncResult["refused"] = [];
  #batch: SyncRecord[] = [];
  #bytes = 0;
  #runRecords = 0;

  constructor(private readonly target: Target) {}

  async add(record: SyncRecord): Promise<void> {
    const { type, id } = record;
    const bytes = Buffer.byteLength(JSON.stringify(record));
    if (bytes > LIMITS.bulkBodyBytes - 100)
      return void this.refused.push({ type, id, reason: "It is larger than a request may be." });
    const full = this.#batch.length === RECORDS_PER_REQUEST || this.#runRecords === RUN_RECORDS_PER_REQUEST;
    if (full || this.#bytes + bytes > BYTES_PER_REQUEST) await this.flush();
    this.#batch.push(record);
    this.#bytes += bytes;
    if (type === "run" || type === "output") this.#runRecords++;
  }

  async flush(): Promise<void> {
    const records = this.#batch;
    if (records.length === 0) return;
    [this.#batch, this.#bytes, this.#runRecords] = [[], 0, 0];
    const send = () => request(this.target, (api) => api.records.$post, { json: { records } });
    const { refused } = await withRetries(send).catch((error) => {
      throw error instanceof Problem && error.retryable
        ? new Problem(error.code, `${error.message} Nothing is lost: run this again to go on.`)
        : error;
    });
    for (const { type } of records) this.sent[type] = (this.sent[type] ?? 0) + 1;
    for (const { type } of refused) this.sent[type] = (this.sent[type] ?? 0) - 1;
    this.refused.push(...refused);
  }
}
