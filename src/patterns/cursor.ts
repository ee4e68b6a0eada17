import type { Scope } from "../platform/worker/database.ts";

export interface MiningCursor {
  /** Every call up to this id is counted. */
  cursor: number;
  version: number;
}

export const CURSOR = "coalesce((SELECT cursor FROM mining WHERE workspace = ?1), 0)";

export const readCursor = ({ db, workspace }: Scope) =>
  db.$client
    .prepare(`SELECT ${CURSOR} AS cursor, coalesce((SELECT version FROM mining WHERE workspace = ?1), 0) AS version`)
    .bind(workspace);

/**
 * Commits `changes` and the new cursor together, unless somebody else has committed since `version` was read.
 * Only an error rolls a D1 batch back, so a stale version is made to break a NOT NULL constraint.
 */
export async function commitAt(
  { db, workspace }: Scope,
  { cursor, version }: MiningCursor,
  changes: D1PreparedStatement[],
): Promise<void> {
  const guard = db.$client
    .prepare(`INSERT INTO mining (workspace, cursor, version) VALUES (?1, ?2, ?3 + 1)
      ON CONFLICT DO UPDATE SET cursor = ?2, version = CASE WHEN version = ?3 THEN ?3 + 1 END`)
    .bind(workspace, cursor, version);
  try {
    await db.$client.batch([guard, ...changes]);
  } catch (error) {
    if (!String(error).includes("mining.version")) throw error;
  }
}
