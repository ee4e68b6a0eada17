import type { Scope } from "../platform/database.ts";
import type { Outcome } from "./record.ts";

/** The newest word on a session wins. Saying the same again writes nothing. */
export async function recordOutcomes({ db, workspace }: Scope, outcomes: Outcome[]): Promise<void> {
  if (outcomes.length === 0) return;
  await db.$client
    .prepare(`INSERT INTO session_outcomes (workspace, session, succeeded)
      SELECT ?1, value ->> 'sessionId', value ->> 'succeeded' FROM json_each(?2) WHERE true
      ON CONFLICT DO UPDATE SET succeeded = excluded.succeeded WHERE succeeded != excluded.succeeded`)
    .bind(workspace, JSON.stringify(outcomes))
    .run();
}
