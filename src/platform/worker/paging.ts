import { z } from "zod";

/** Paging by time: a caller passes the last row's time as `before`, so a page must never end inside a tie. */

const MOST_TIED = 2000;

let latest = 0;

/** The time for a new row: now, or just after the last that this isolate gave. So only different isolates' rows tie. */
export function uniqueNow(): number {
  latest = Math.max(Date.now(), latest + 1);
  return latest;
}

/** A page of rows, newest first. It is longer than `limit` only to take in the rows that tie with its last. */
export async function pageByTime<Row>(
  limit: number,
  timeOf: (row: Row) => number,
  read: (only: { limit: number; at?: number }) => Promise<Row[]>,
): Promise<Row[]> {
  const rows = await read({ limit: limit + 1 });
  const [last, beyond] = rows.slice(limit - 1).map(timeOf);
  if (beyond === undefined || beyond !== last) return rows.slice(0, limit);
  return [...rows.filter((row) => timeOf(row) > last), ...(await read({ limit: MOST_TIED, at: last }))];
}

/** The query of a list that is numbered, newest first: the number of the last entry of the page before. */
export const Before = z.object({ before: z.coerce.number().int().optional() });
