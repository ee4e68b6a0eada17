import { request } from "../../local/client.ts";
import type { Target } from "../../local/http.ts";
import { withRetries } from "../../local/retry.ts";
import { Problem } from "../../platform/errors.ts";
import { LIMITS } from "../../platform/limits.ts";
import { oneLine } from "../../platform/text.ts";
import {
  NAMES_PER_REQUEST,
  RECORDS_PER_REQUEST,
  type RecordName,
  type Remark,
  SETTING_TYPES,
  type SyncCursor,
  type SyncRecord,
} from "../../protocol/sync.ts";
import { show, statements } from "../terminal.ts";

const BYTES_PER_REQUEST = 2 * 2 ** 20;
/** The most records in a request that each take the server calls of their own, of which a request's are limited. */
const SLOW_RECORDS_PER_REQUEST = 50;
const SLOW_TYPES: string[] = ["run", "output", "term", ...SETTING_TYPES];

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

/** The named records as they are now, each run followed by its output. */
export async function* recordsNamed(source: Target, all: RecordName[]): AsyncIterable<SyncRecord> {
  for (let at = 0; at < all.length; at += NAMES_PER_REQUEST) {
    const json = { names: all.slice(at, at + NAMES_PER_REQUEST) };
    yield* withOutput(source, (await request(source, (api) => api.records.named.$post, { json })).records);
  }
}

/** Gathers records into requests, and counts what was sent and refused. */
export class Sender {
  readonly sent: Record<string, number> = {};
  readonly refused: Remark[] = [];
  readonly leftOut: Remark[] = [];
  #batch: SyncRecord[] = [];
  #bytes = 0;
  #slowRecords = 0;

  constructor(
    private readonly target: Target,
    private readonly restoring: { isRestore?: true; backupSecret?: string } = {},
  ) {}

  async add(record: SyncRecord): Promise<void> {
    const { type, id } = record;
    const bytes = Buffer.byteLength(JSON.stringify(record));
    if (bytes > LIMITS.bulkBodyBytes - 100)
      return void this.refused.push({ type, id, reason: "It is larger than a request may be." });
    const full = this.#batch.length === RECORDS_PER_REQUEST || this.#slowRecords === SLOW_RECORDS_PER_REQUEST;
    if (full || this.#bytes + bytes > BYTES_PER_REQUEST) await this.flush();
    this.#batch.push(record);
    this.#bytes += bytes;
    if (SLOW_TYPES.includes(type)) this.#slowRecords++;
  }

  async flush(): Promise<void> {
    const records = this.#batch;
    if (records.length === 0) return;
    [this.#batch, this.#bytes, this.#slowRecords] = [[], 0, 0];
    const send = () => request(this.target, (api) => api.records.$post, { json: { records, ...this.restoring } });
    const { refused, leftOut = [] } = await withRetries(send).catch((error) => {
      throw error instanceof Problem && error.retryable
        ? new Problem(error.code, `${error.message} Nothing is lost: run this again to go on.`)
        : error;
    });
    for (const { type } of records) this.sent[type] = (this.sent[type] ?? 0) + 1;
    for (const { type } of [...refused, ...leftOut.filter(({ type }) => type === "term")])
      this.sent[type] = (this.sent[type] ?? 0) - 1;
    this.refused.push(...refused);
    this.leftOut.push(...leftOut);
  }
}

/** Prints what a transfer did, with any further results, and sets the exit code. */
export function conclude(
  options: { json?: boolean },
  verb: string,
  { sent, refused, leftOut }: Sender,
  more: { fields?: object; line?: string | false } = {},
): void {
  const counts = Object.entries(sent).flatMap(([type, count]) => (count > 0 ? `${type} ${count}` : []));
  const remark = (word: string) => (found: Remark) => oneLine(`${word} ${found.type} ${found.id}: ${found.reason}`);
  const lines = [
    counts.length > 0 ? `${verb}: ${counts.join(", ")}.` : !more.line && refused.length === 0 && "Nothing is new.",
    more.line,
    ...leftOut.map(remark("Left out")),
    ...refused.map(remark("REFUSED")),
    refused.some(({ reason }) => reason.includes("trusted key")) &&
      "After `waybill keys rotate`, enrol the keys again.",
  ];
  show(options, { sent, refused, ...(leftOut.length > 0 && { leftOut }), ...more.fields }, () => statements(lines));
  process.exitCode = refused.length ? 1 : 0;
}
