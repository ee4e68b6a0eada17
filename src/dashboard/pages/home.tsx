import { Hono } from "hono";
import { type Pages, signedIn } from "../../auth/sign-in.ts";
import { readRegressionGate } from "../../dogfood/regression-gate.ts";
import { PEOPLE } from "../../platform/caller.ts";
import type { Scope } from "../../platform/worker/database.ts";
import { pendingApprovals } from "../../policy/answers.ts";
import { day } from "../../protocol/reports/outline.ts";
import { PERIODS } from "../../protocol/reports/report.ts";
import { storedReports } from "../../reports/stored.ts";
import { listRuns } from "../../runs/list.ts";
import { Badge, Card, Rows, Stats } from "../components.tsx";
import { retainedOf } from "../examples.tsx";
import { failuresOf } from "../gate.tsx";
import { Page, pageHeaders } from "../layout.tsx";
import { RiskyTable, RunTable, WaitingCalls } from "../tables.tsx";

const STOPPED_SHOWN = 10;

/** The risky sequences that are new in the latest daily report, unless that report is over a week old. */
async function newRisks(scope: Scope) {
  const { report } = (await storedReports(scope, "daily", 1))[0] ?? {};
  const isRecent = report && report.since >= Date.now() - PERIODS.weekly.length;
  const sequences = isRecent ? report.riskySequences.filter(({ isNew }) => isNew !== false) : [];
  const retained = await retainedOf(
    scope,
    sequences.flatMap(({ exampleSessions }) => exampleSessions),
  );
  return { sequences, retained, window: { first: day(report?.since ?? 0), last: day(report?.since ?? 0) } };
}

export const homePage = new Hono<Pages>().get("/", pageHeaders, signedIn(...PEOPLE), async (c) => {
  const context = { ...c.var, env: c.env };
  const [approvals, attention, paused, recent, gate, risks] = await Promise.all([
    pendingApprovals(c.env, c.var),
    listRuns(context, { status: "needs_attention", limit: STOPPED_SHOWN + 1 }),
    listRuns(context, { status: "paused", limit: STOPPED_SHOWN + 1 }),
    listRuns(context, { limit: 5 }),
    readRegressionGate(c.var),
    newRisks(c.var),
  ]);
  const stopped = [...attention, ...paused];
  const calm = approvals.total + stopped.length + failuresOf(gate).length + risks.sequences.length === 0;
  return c.html(
    <Page c={c} title="Home" lead={calm ? "Nothing needs a person right now." : "What needs a person now."}>
      <Stats
        of={{
          "Approvals waiting": approvals.total,
          "Runs to look at": stopped.length > STOPPED_SHOWN ? `${STOPPED_SHOWN}+` : stopped.length,
          "Regression gate": <Badge status={gate.status} />,
          "New risky sequences": risks.sequences.length,
        }}
      />
      <WaitingCalls c={c} {...approvals} />
      {stopped.length > 0 && (
        <Card title="Runs needing attention" aside={<a href="/runs">All runs</a>}>
          <RunTable label="Stopped runs" runs={stopped.slice(0, STOPPED_SHOWN)} />
        </Card>
      )}
      {gate.status === "fail" && (
        <Card title="The regression gate is failing" aside={<a href="/dogfood">Trends</a>}>
          <Rows of={failuresOf(gate)} />
        </Card>
      )}
      {risks.sequences.length > 0 && (
        <Card title="New risky sequences" aside={<a href="/patterns/reports">Reports</a>}>
          <RiskyTable {...risks} />
        </Card>
      )}
      <Card title="Recent runs" aside={<a href="/runs">All runs</a>}>
        <RunTable label="Newest runs" runs={recent} />
      </Card>
    </Page>,
  );
});
