/** The miner's notes on where and when there were calls and messages, for filters, retention and reports. */

import { FACET_COLUMNS, type Faceted } from "../calls/facets.ts";
import { groupBy } from "../platform/collections.ts";
import { overRows, type Scope } from "../platform/worker/database.ts";
import { periodStart } from "../protocol/reports/report.ts";

export interface Activity extends Faceted {
  session: string;
  at: number;
  isNewCall?: boolean;
  unmined?: number | null;
}

const ADD_SESSIONS = `INSERT INTO mined_sessions SELECT ?1, value ->> 0, value ->> 1, value ->> 2, value ->> 3, ?3 FROM json_each(?2) WHERE true
  ON CONFLICT DO UPDATE SET firstAt = min(firstAt, excluded.firstAt), lastAt = max(lastAt, excluded.lastAt),
    calls = calls + excluded.calls, countedAt = ?3`;
const ADD_FACETS = `INSERT INTO session_facets SELECT ?1, value ->> 0, value ->> 1, value ->> 2, value ->> 3 FROM json_each(?2) WHERE true
  ON CONFLICT DO UPDATE SET lastAt = excluded.lastAt WHERE excluded.lastAt > lastAt`;
const ADD_DAYS =
  "INSERT INTO mined_days SELECT ?1, value, 1 FROM json_each(?2) WHERE true ON CONFLICT DO UPDATE SET changes = changes + 1";

const isMined = ({ unmined }: Activity) => !unmined;

export function activityStatements(scope: Scope, activity: Activity[], now: number): D1PreparedStatement[] {
  const sessions = [
    ...groupBy(
      activity.toSorted((a, b) => a.at - b.at),
      ({ session }) => session,
    ),
  ];
  const spans = sessions.map(([session, own]) => [
    session,
    own[0]?.at,
    own.at(-1)?.at,
    own.filter(({ isNewCall }) => isNewCall).length,
  ]);
  const facets = sessions.flatMap(([session, own]) =>
    Object.entries(FACET_COLUMNS).flatMap(([facet, column]) =>
      [...new Map(own.filter(isMined).map((one) => [one[column], one.at]))].flatMap(([value, at]) =>
        value ? [[session, facet, value, at]] : [],
      ),
    ),
  );
  return [
    ...overRows(scope, ADD_SESSIONS, spans, now),
    ...overRows(scope, ADD_FACETS, facets),
    ...overRows(scope, ADD_DAYS, [...new Set(activity.filter(isMined).map(({ at }) => periodStart("daily", at)))]),
  ];
}
