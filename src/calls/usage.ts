import { batchOf, overRows, type Scope } from "../platform/worker/database.ts";
import { loggedName, loggedOrigin, TOKEN_TYPES } from "../protocol/calls/record.ts";
import type { usage } from "./tables.ts";

export type UsageRow = Omit<typeof usage.$inferInsert, "workspace" | "counted">;

const COLUMNS = ["key", "session", "at", "repo", "agent", "model", "grantId", ...TOKEN_TYPES] as const;

/** Telemetry does not tell the two kinds of cache write apart, so what a transcript says of them stands. */
const MERGED = {
  input: "max(input, excluded.input)",
  output: "max(output, excluded.output)",
  cacheRead: "max(cacheRead, excluded.cacheRead)",
  cacheWrite:
    "max(cacheWrite + cacheWrite1h, excluded.cacheWrite + excluded.cacheWrite1h) - max(cacheWrite1h, excluded.cacheWrite1h)",
  cacheWrite1h: "max(cacheWrite1h, excluded.cacheWrite1h)",
  repo: "coalesce(repo, excluded.repo)",
};
const [NAMES, VALUES] = [Object.keys(MERGED).join(", "), Object.values(MERGED).join(", ")];

const UPSERT = `INSERT INTO usage (workspace, ${COLUMNS.join(", ")})
  SELECT ?1, ${COLUMNS.map((_, at) => `value ->> ${at}`).join(", ")} FROM json_each(?2)
  WHERE NOT EXISTS (SELECT 1 FROM expired_calls WHERE workspace = ?1 AND key = value ->> 0)
  ON CONFLICT DO UPDATE SET (${NAMES}) = (${VALUES}), counted = NULL WHERE (${NAMES}) IS NOT (${VALUES})`;

/** Stores the tokens of messages, each once. Safe to repeat. */
export async function storeUsage(scope: Scope, given: UsageRow[]): Promise<void> {
  const rows = given
    .map((row) => ({ ...row, ...loggedOrigin(row), session: loggedName(row.session) }))
    .map((row) => COLUMNS.map((column) => row[column] ?? null));
  await batchOf(scope, [overRows(scope, UPSERT, rows)]);
}
