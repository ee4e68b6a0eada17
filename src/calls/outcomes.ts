import { batchOf, overRows, type Scope } from "../platform/worker/database.ts";
import { loggedName, type Outcome } from "../protocol/calls/record.ts";

const UPSERT = `INSERT INTO session_outcomes (workspace, session, succeeded)
  SELECT ?1, value ->> 'sessionId', value ->> 'succeeded' FROM json_each(?2) WHERE true
  ON CONFLICT DO UPDATE SET succeeded = excluded.succeeded WHERE succeeded != excluded.succeeded`;

/** Records whether agent sessions succeeded. The latest report wins, and an unchanged one writes nothing. */
export async function recordOutcomes(scope: Scope, outcomes: Outcome[]): Promise<void> {
  const rows = outcomes.map((outcome) => ({ ...outcome, sessionId: loggedName(outcome.sessionId) }));
  await batchOf(scope, [overRows(scope, UPSERT, rows)]);
}
