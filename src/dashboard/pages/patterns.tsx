import { Hono } from "hono";
import { type Pages, signedIn } from "../../auth/sign-in.ts";
import { type Counts, storedCounts } from "../../patterns/counts.ts";
import { recoveries, riskySequences, stuckLoops } from "../../patterns/findings.ts";
import { catchUp } from "../../patterns/miner.ts";
import { BATCHES_PER_QUERY } from "../../patterns/tools.ts";
import { PEOPLE } from "../../platform/caller.ts";
import { plural } from "../../platform/text.ts";
import { describeWayOut } from "../../protocol/reports/findings.ts";
import { Card, count, Empty, Notice, percent, Stats, Table, took } from "../components.tsx";
import { Flow } from "../flow.tsx";
import { Page, pageHeaders } from "../layout.tsx";
import { Examples, RiskyTable } from "../tables.tsx";
import { PatternTabs } from "../tabs.tsx";

const FINDINGS = 10;

const Failure = ({ tool, error }: { tool: string; error: string }) => (
  <>
    <code>{tool}</code>
    <div class="muted">{error}</div>
  </>
);

function Findings({ counts }: { counts: Counts }) {
  const { occurrences, sessions, errors } = counts.all;
  const pairs = counts.of("bigram");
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
      <Card title="Which tool follows which" aside="Choose a band for its sessions">
        {pairs.length ? <Flow pairs={pairs} /> : <Empty>No session has two calls yet.</Empty>}
      </Card>
      <Card title="Risky sequences">
        <RiskyTable sequences={riskySequences(counts, FINDINGS)} />
      </Card>
      <Card title="Errors, and what got past them">
        <Table
          label="Commonest errors"
          rows={recoveries(counts, 1, FINDINGS)}
          columns={[
            ["Error", (found) => <Failure {...found} />, "wide"],
            ["Best way out", ({ nextSteps: [way] }) => way && describeWayOut(way), "wide"],
            ["Times", (found) => count(found.occurrences), "number"],
            ["Examples", ({ exampleSessions }) => <Examples sessions={exampleSessions} />],
          ]}
          empty="No call has failed."
        />
      </Card>
      <Card title="Stuck loops">
        <Table
          label="Repeated failures"
          rows={stuckLoops(counts, FINDINGS)}
          columns={[
            ["Error", (found) => <Failure {...found} />, "wide"],
            ["Loops", ({ loops }) => count(loops), "number"],
            ["Calls", ({ failedCalls }) => count(failedCalls), "number"],
            ["Time lost", ({ timeLostMs }) => took(timeLostMs), "number"],
            ["Examples", ({ exampleSessions }) => <Examples sessions={exampleSessions} />],
          ]}
          empty="No agent has kept repeating a failing call."
        />
      </Card>
    </>
  );
}

export const patternsPage = new Hono<Pages>().get("/patterns", pageHeaders, signedIn(...PEOPLE), async (c) => {
  const pending = await catchUp(c.var, BATCHES_PER_QUERY);
  const counts = await storedCounts(c.var);
  return c.html(
    <Page c={c} title="Patterns">
      <PatternTabs current="/patterns" />
      {pending > 0 && <Notice tone="busy">Still to be counted: {plural(pending, "call")}. Reload for more.</Notice>}
      {counts.all.occurrences > 0 ? (
        <Findings counts={counts} />
      ) : (
        <div class="card">
          <Empty>
            No tool calls yet. <code>waybill import</code> reads the agent logs that you already have.
          </Empty>
        </div>
      )}
    </Page>,
  );
});
