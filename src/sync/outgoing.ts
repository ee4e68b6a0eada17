import { and, eq, gt, lte, sql } from "drizzle-orm";
import type { Actor } from "../auth/audit.ts";
import { flushCallLog } from "../calls/log.ts";
import { calls } from "../calls/tables.ts";
import type { Env } from "../platform/worker/env.ts";
import {
  RECORDS_PER_REQUEST,
  type RecordName,
  type SyncCursor,
  type SyncPage,
  type SyncRecord,
} from "../protocol/sync.ts";
import { runObject, unwrap } from "../runs/objects.ts";
import { callRows, rowTypeOf } from "./rows.ts";
import { changes } from "./tables.ts";

const CHANGES_PER_PAGE = 200;
const RUNS_PER_PAGE = 10;

async function recordsOfType(env: Env, actor: Actor, type: string, ids: string[]): Promise<SyncRecord[]> {
  if (type !== "run") return ((await rowTypeOf(type)?.read(actor, ids)) ?? []).map((row) => ({ type, ...row }));
  const archives = await Promise.all(
    ids.map(async (id) => ({
      type,
      id,
      data: unwrap(await runObject(env, actor.workspace, id).archive(actor.caller)),
    })),
  );
  // A resumed run has no archive, so it is skipped. It is listed as changed again when it next ends.
  return archives.filter(({ data }) => data !== null);
}

/** The named records as they are now, runs first since others rest on them. One that is gone is left out. */
export async function recordsNamed(env: Env, actor: Actor, names: RecordName[]): Promise<SyncRecord[]> {
  const records: SyncRecord[] = [];
  for (const type of new Set(["run", ...names.map((name) => name.type)])) {
    const ids = names.flatMap((name) => (name.type === type ? name.id : []));
    records.push(...(await recordsOfType(env, actor, type, ids)));
  }
  return records;
}

/** What is new since `cursor`: first the calls, then the records that have changed. */
export async function readPage(env: Env, actor: Actor, cursor: SyncCursor): Promise<SyncPage> {
  const { db, workspace } = actor;
  await flushCallLog(actor);
  const { last } = await db.get<{ last: number | null }>(sql`SELECT max(id) AS last FROM
    (SELECT id FROM calls WHERE workspace = ${workspace} AND id > ${cursor.calls} ORDER BY id LIMIT ${RECORDS_PER_REQUEST})`);
  const rows =
    last === null
      ? []
      : await callRows.select(actor, and(gt(calls.id, cursor.calls), lte(calls.id, last))).orderBy(calls.id);
  const page: SyncPage = {
    records: rows.map((row) => ({ type: "call", ...row })),
    cursor: { ...cursor, calls: last ?? cursor.calls },
    more: true,
  };
  if (rows.length === RECORDS_PER_REQUEST) return page;

  const changed = await db
    .select()
    .from(changes)
    .where(and(eq(changes.workspace, workspace), gt(changes.seq, cursor.changes)))
    .orderBy(changes.seq)
    .limit(CHANGES_PER_PAGE);
  const tooManyRuns = changed.filter(({ type }) => type === "run")[RUNS_PER_PAGE];
  const taken = tooManyRuns ? changed.slice(0, changed.indexOf(tooManyRuns)) : changed;
  page.records.push(...(await recordsNamed(env, actor, taken)));
  return {
    ...page,
    cursor: { ...page.cursor, changes: taken.at(-1)?.seq ?? cursor.changes },
    more: !!tooManyRuns || changed.length === CHANGES_PER_PAGE,
  };
}
