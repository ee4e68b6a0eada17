import { Hono } from "hono";
import { type Pages, signedIn } from "../../auth/sign-in.ts";
import { facetValues } from "../../calls/facets.ts";
import { failuresByKind, groupsOf } from "../../patterns/breakdown.ts";
import { type Counts, storedCounts } from "../../patterns/counts.ts";
import { recoveries, riskySequences, stuckLoops } from "../../patterns/findings.ts";
import { catchUp } from "../../patterns/miner.ts";
import { isNarrowed, retainedCounts } from "../../patterns/retained.ts";
import { BATCHES_PER_QUERY } from "../../patterns/tools.ts";
import { PEOPLE } from "../../platform/caller.ts";
import { plural } from "../../platform/text.ts";
import type { Scope } from "../../platform/worker/database.ts";
import { describeWayOut, MOST_CALLS_READ, type Recovery, type StuckLoop } from "../../protocol/reports/findings.ts";
import { describeCost, describeFailures, examplesOf } from "../../protocol/reports/outline.ts";
import { Card, count, Empty, Notice, percent, Rows, Stats, Table, took } from "../components.tsx";
import { Examples, retainedOf } from "../examples.tsx";
import { Groups, WindowForm } from "../filters.tsx";
import { Flow } from "../flow.tsx";
import { Page, pageHeaders } from "../layout.tsx";
import { link, queryOf, WindowQuery, windowOf } from "../requests.ts";
import { RiskyTable } from "../tables.tsx";
import { PatternTabs } from "../tabs.tsx";

const FINDINGS = 10;

const Failure = ({ tool, error }: { tool: string; error: string }) => (
  <>
    <code>{tool}</code>
    <div class="muted">{error}</div>
  </>
);

async function findings(scope: Scope, counts: Counts, window: WindowQuery) {
  const { occurrences, sessions, errors } = counts.all;
  const pairs = counts.withoutExcused().of("bigram");
  const [risky, failing, loops] = [
    riskySequences(counts, FINDINGS),
    recoveries(counts, 1, FINDINGS),
    stuckLoops(counts, FINDINGS),
  ];
  const retained = await retainedOf(
    scope,
    [...risky, ...failing, ...loops].flatMap(({ exampleSessions }) => exampleSessions),
  );
  const examples = ({ exampleSessions, tool, error }: Recovery | StuckLoop) => (
    <Examples of={examplesOf(exampleSessions, [tool], error)} retained={retained} />
  );
  const failures = failuresByKind(counts).map(describeFailures);
  return (
    <>
      <Stats
        of={{
          Calls: count(occurrences),
          Sessions: count(sessions),
          "Failed calls": count(errors),
          "Failure rate": percent(errors / occurrences),
        }}
      />
      {failures.length > 0 && (
        <Card title="Failures by kind" aside={<a href={link("/patterns/reports/now", window)}>What to change</a>}>
          <Rows of={failures} />
        </Card>
      )}
      <Card title="Which tool follows which" aside="Choose a pair for its sessions">
        {pairs.length ? <Flow pairs={pairs} window={window} /> : <Empty>No session has two calls yet.</Empty>}
      </Card>
      <Card title="Risky sequences">
        <RiskyTable sequences={risky} retained={retained} window={window} />
      </Card>
      <Card title="Errors, and what got past them">
        <Table
          label="Commonest errors"
          rows={failing}
          columns={[
            ["Error", (found) => <Failure {...found} />, "wide"],
            ["Best way out", ({ nextSteps: [way] }) => (way ? describeWayOut(way) : "No retry has worked"), "wide"],
            ["Times", (found) => count(found.occurrences), "number"],
            ["Examples", examples],
          ]}
          empty="No tool has failed to do what it was asked."
        />
      </Card>
      <Card title="Stuck loops">
        <Table
          label="Repeated failures"
          rows={loops}
          columns={[
            ["Error", (found) => <Failure {...found} />, "wide"],
            ["Loops", ({ loops }) => count(loops), "number"],
            ["Calls", ({ failedCalls }) => count(failedCalls), "number"],
            ["Time lost", ({ timeLostMs }) => took(timeLostMs), "number"],
            ["Examples", examples],
          ]}
          empty="No agent has kept repeating a failing call."
        />
      </Card>
    </>
  );
}

export const patternsPage = new Hono<Pages>().get("/patterns", pageHeaders, signedIn(...PEOPLE), async (c) => {
  const pending = await catchUp(c.var, BATCHES_PER_QUERY);
  const query = queryOf(c, WindowQuery);
  const window = windowOf(query);
  const retained = isNarrowed(window) ? await retainedCounts(c.var, window) : null;
  const counts = retained?.counts ?? (await storedCounts(c.var));
  const groups = retained && (await groupsOf(c.var, retained, query.groupBy));
  return c.html(
    <Page
      c={c}
      title="Patterns"
      lead={retained ? "The retained calls that match." : "Every call that was ever counted."}
    >
      <PatternTabs current="/patterns" />
      {pending > 0 && <Notice tone="busy">Still to be counted: {plural(pending, "call")}. Reload for more.</Notice>}
      <WindowForm action="/patterns" query={query} values={await facetValues(c.var)} />
      {retained?.coverage.truncated && (
        <Notice tone="warn">Only the newest {plural(MOST_CALLS_READ, "call")} were read.</Notice>
      )}
      <Groups
        of="Calls"
        path="/patterns"
        query={query}
        groups={groups}
        columns={[
          ["Calls", ({ calls }) => count(calls), "number"],
          ["Sessions", ({ sessions }) => count(sessions), "number"],
          ["Failed", ({ errors }) => count(errors), "number"],
          ["Refused", ({ refused }) => count(refused), "number"],
          ["Time", ({ ms }) => took(ms), "number"],
          ["Waiting", ({ waitedMs }) => took(waitedMs || null), "number"],
          ["Tokens", describeCost, "number"],
        ]}
      />
      {counts.all.occurrences > 0 ? (
        await findings(c.var, counts, query)
      ) : (
        <div class="card">
          <Empty>
            {retained ? "No retained call matches." : "No tool calls yet."} <code>waybill import</code> reads the agent
            logs that you already have.
          </Empty>
        </div>
      )}
    </Page>,
  );
});
