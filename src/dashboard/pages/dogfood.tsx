import type { Context } from "hono";
import { Hono } from "hono";
import { z } from "zod";
import { type Pages, signedIn } from "../../auth/sign-in.ts";
import { facetValues, isFiltered, resolveFilter } from "../../calls/facets.ts";
import { readEvidence } from "../../dogfood/evidence.ts";
import type { Series } from "../../dogfood/falls.ts";
import { decideRegressionGate, type RegressionGate } from "../../dogfood/regression.ts";
import { gateGroups } from "../../dogfood/regression-gate.ts";
import { sessionGroups } from "../../dogfood/scores.ts";
import { listDogfoodSessions } from "../../dogfood/sessions.ts";
import { CASE_STATUSES } from "../../dogfood/tables.ts";
import { triage } from "../../dogfood/triage.ts";
import { PEOPLE } from "../../platform/caller.ts";
import { clip, plural } from "../../platform/text.ts";
import { Slice } from "../../protocol/reports/breakdown.ts";
import { describeScore } from "../../protocol/reports/outline.ts";
import { DIMENSIONS, SEVERITIES } from "../../protocol/rubric.ts";
import { Badge, Card, count, Notice, Pager, Rows, Table, Tabs, Time, toneOf, words } from "../components.tsx";
import { Groups, originLine, SliceFields } from "../filters.tsx";
import { failuresOf, linked } from "../gate.tsx";
import { Page, pageHeaders } from "../layout.tsx";
import { casePath, dogfoodPath, link, PAGE_SIZE, position, queryOf } from "../requests.ts";
import { Trend } from "../trend.tsx";
import { CaseStatus, FixBadge } from "./case.tsx";

const IGNORED_SHOWN = 6;

const Query = Slice.extend({ cases: z.enum(CASE_STATUSES).optional(), offset: position, before: position });

function Trends({ series: { loop, judge, points }, gate }: { series: Series; gate: RegressionGate }) {
  const standing = gate.details[loop];
  const status = standing?.byJudge[judge]?.status;
  const aside = (
    <>
      {plural(points.length, "session")}, by the {judge} judge <Badge status={status ?? "not_gated"} />
    </>
  );
  return (
    <Card title={loop} aside={aside}>
      <div class="trends">
        {(["overall", ...DIMENSIONS] as const).map((name) => (
          <Trend
            name={name}
            scores={points
              .toReversed()
              .flatMap(({ overall, scores }) => (name === "overall" ? overall : (scores[name] ?? [])))}
            threshold={name === "overall" ? (standing?.threshold ?? null) : null}
            failing={gate.regressions.some(
              (fall) => fall.loop === loop && fall.judge === judge && fall.dimension === name,
            )}
          />
        ))}
      </div>
    </Card>
  );
}

function Triage({ c, found, shown }: { c: Context<Pages>; found: Awaited<ReturnType<typeof triage>>; shown?: string }) {
  const cases = Object.values(found.byLayer)
    .flat()
    .sort((a, b) => SEVERITIES.indexOf(b.severity) - SEVERITIES.indexOf(a.severity));
  const tab = (status?: string) =>
    `${link("/dogfood", { ...c.req.query(), offset: undefined, cases: status })}#failures`;
  return (
    <Card title="Failure triage" aside={found.layerSummary.map(({ layer, count }) => `${layer} ${count}`).join(" · ")}>
      <Tabs
        label="Case status"
        current={tab(shown)}
        of={[undefined, ...CASE_STATUSES].map((status) => [words(status ?? "unresolved"), tab(status)])}
      />
      <Table
        label="Failure cases"
        rows={cases}
        columns={[
          [
            "Symptom and cause",
            ({ caseId, symptom, rootCause }) => (
              <>
                <a href={link(casePath(caseId), c.req.query())}>{symptom}</a>
                <div class="muted">{rootCause}</div>
              </>
            ),
            "wide",
          ],
          [
            "Latest fix",
            ({ fixes: [fix], claimed }) => fix && <FixBadge {...fix} evidence={claimed ? "claimed" : fix.evidence} />,
          ],
          ["Layer", ({ systemLayer }) => systemLayer],
          ["Severity", ({ severity }) => <Badge status={severity} />],
          ["Opened", ({ createdAt }) => <Time at={createdAt} />],
          ["Status", (found) => <CaseStatus c={c} of={{ ...found, id: found.caseId }} />],
        ]}
        empty={
          <>
            No cases here. An agent opens one with <code>classify_failure</code>.
          </>
        }
      />
      {found.totalCases > cases.length && (
        <p class="muted">
          These are {cases.length} of {count(found.totalCases)}, worst first.
        </p>
      )}
      <Pager c={c} by="offset" next={found.nextOffset} hash="#failures" />
    </Card>
  );
}

export const dogfoodPage = new Hono<Pages>().get("/dogfood", pageHeaders, signedIn(...PEOPLE), async (c) => {
  const { cases, offset, before: from, ...slice } = queryOf(c, Query);
  const [filter, { groupBy }] = [await resolveFilter(c.var, slice), slice];
  const [evidence, found, sessions, values, groups, verdicts] = await Promise.all([
    readEvidence(c.var, { filter }),
    triage(c.var, { status: cases, offset, filter, groupBy }),
    listDogfoodSessions(c.var, { filter, limit: PAGE_SIZE, before: from }),
    facetValues(c.var),
    sessionGroups(c.var, { filter }, groupBy),
    gateGroups(c.var, { filter }, groupBy),
  ]);
  const gate = decideRegressionGate(evidence);
  const before = sessions.at(-1)?.startedAt;
  const hasMore =
    sessions.length >= PAGE_SIZE && (await listDogfoodSessions(c.var, { filter, limit: 1, before })).length > 0;
  return c.html(
    <Page c={c} title="Dogfood">
      <form class="card fields" action="/dogfood">
        <SliceFields query={slice} values={values} />
        {cases && <input type="hidden" name="cases" value={cases} />}
        <button type="submit">Filter</button>
      </form>
      <Notice tone={toneOf(gate.status)}>
        <strong>
          Gate{isFiltered(slice) && ", for this filter"}: {gate.status}.
        </strong>{" "}
        {gate.status === "fail" ? failuresOf(gate).map((failure) => [<br />, failure]) : gate.summary}
      </Notice>
      <Groups
        of="The gate"
        path="/dogfood"
        query={slice}
        groups={verdicts}
        columns={[
          [
            "Gate",
            ({ status, passed }) => (
              <Badge status={status === "inconclusive" ? (passed ? "passed" : "not_passed") : status} />
            ),
          ],
          ["Why", ({ summary }) => linked([{ message: summary }]), "wide"],
        ]}
      />
      <Groups
        of="Sessions"
        path="/dogfood"
        query={slice}
        groups={groups}
        columns={[
          [
            "Mean scores",
            ({ scores }) => (scores.length > 0 ? scores.map((one) => <div>{describeScore(one)}</div>) : null),
            "wide",
          ],
          ["Sessions", (group) => count(group.sessions), "number"],
        ]}
      />
      {gate.ignored.length > 0 && (
        <Card title="What the gate ignored">
          <Rows of={linked(gate.ignored.slice(0, IGNORED_SHOWN))} />
          {gate.ignored.length > IGNORED_SHOWN && (
            <details>
              <summary>{gate.ignored.length - IGNORED_SHOWN} more</summary>
              <Rows of={linked(gate.ignored.slice(IGNORED_SHOWN))} />
            </details>
          )}
        </Card>
      )}
      {evidence
        .flatMap(({ series }) => series)
        .map((one) => (
          <Trends series={one} gate={gate} />
        ))}
      <div id="failures">
        <Triage c={c} found={found} shown={cases} />
      </div>
      <Groups
        of="These cases"
        path="/dogfood"
        query={{ ...slice, cases }}
        groups={found.groups}
        columns={[
          ["Cases", (group) => count(group.count), "number"],
          ["Critical", ({ critical }) => count(critical), "number"],
        ]}
      />
      <Card title="Sessions">
        <Table
          label="Sessions, newest first"
          rows={sessions}
          columns={[
            ["Loop", ({ sessionId, loopType }) => <a href={dogfoodPath(sessionId)}>{loopType}</a>],
            ["Notes", ({ notes }) => notes && clip(notes, 140), "wide"],
            ["From", originLine],
            ["Status", ({ status }) => <Badge status={status} />],
            ["Score", ({ judgeScore }) => judgeScore?.overall, "number"],
            ["Started", ({ startedAt }) => <Time at={startedAt} />, "number"],
          ]}
          empty={
            isFiltered(slice) ? (
              "No session matches."
            ) : (
              <>
                No sessions yet. Have an agent call <code>start_dogfood_session</code>, then <code>judge_session</code>.
                Every run also adds one.
              </>
            )
          }
        />
        <Pager c={c} by="before" next={hasMore ? before : null} />
      </Card>
    </Page>,
  );
});
