import { and, eq, lt } from "drizzle-orm";
import { batchOf, overRows, type Scope } from "../platform/worker/database.ts";
import type { CallRecord } from "../protocol/calls/record.ts";
import { joinSpans, type Span } from "../protocol/otlp/spans.ts";
import { moveCalls } from "./ingest.ts";
import { spanNotes } from "./tables.ts";

/** How long a span's parent or child may take to follow it. */
const KEPT_MS = 86_400_000;

const notesBy = (column: string) =>
  `SELECT span, n.parent, facts FROM json_each(?2) CROSS JOIN span_notes n ON n.workspace = ?1 AND n.${column} = value`;
const ADD =
  "INSERT OR IGNORE INTO span_notes SELECT ?1, value ->> 'span', value ->> 'parent', value -> 'facts', ?3 FROM json_each(?2)";

/** The calls that these spans make, together with those of earlier exports. */
export async function callsOfSpans(scope: Scope, spans: Span[]): Promise<CallRecord[]> {
  const keys = spans.map(({ key }) => key);
  const [earlier] = await batchOf<[{ span: string; parent: string | null; facts: string }]>(scope, [
    [
      ...overRows(scope, notesBy("span"), [...keys, ...spans.map(({ parent }) => parent)]),
      ...overRows(scope, notesBy("parent"), keys),
    ],
  ]);
  const { calls, moved, notes } = joinSpans(
    spans,
    earlier.map((note) => ({ ...note, facts: JSON.parse(note.facts) })),
  );
  await batchOf(scope, [overRows(scope, ADD, notes, Date.now())]);
  await moveCalls(scope, moved);
  return calls;
}

export async function forgetOldSpans({ db, workspace }: Scope, now: number): Promise<void> {
  await db.delete(spanNotes).where(and(eq(spanNotes.workspace, workspace), lt(spanNotes.storedAt, now - KEPT_MS)));
}
