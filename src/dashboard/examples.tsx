import { batchOf, overRows, type Scope } from "../platform/worker/database.ts";
import type { Example } from "../protocol/reports/outline.ts";
import { sessionPath } from "./requests.ts";

const RETAINED = `SELECT session FROM json_each(?2) CROSS JOIN mined_sessions s
  ON s.workspace = ?1 AND s.session = value AND s.calls > 0`;

/** Which of these agent sessions still have their calls. */
export async function retainedOf(scope: Scope, sessions: string[]): Promise<Set<string>> {
  const [rows] = await batchOf<[{ session: string }]>(scope, [overRows(scope, RETAINED, sessions)]);
  return new Set(rows.map(({ session }) => session));
}

/** Links to the examples that are still retained. */
export function Examples({ of, retained }: { of: Example[]; retained: Set<string> }) {
  const kept = of.filter(({ session }) => retained.has(session)).slice(0, 3);
  if (kept.length === 0) return of.length > 0 ? <span class="muted">No calls kept</span> : null;
  return (
    <span class="tabs examples">
      {kept.map((example, at) => (
        <a
          href={sessionPath(example)}
          title={example.session}
          aria-label={`Example ${at + 1}: session ${example.session}`}
        >
          {at + 1}
        </a>
      ))}
    </span>
  );
}
