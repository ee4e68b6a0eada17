import type { Context } from "hono";
import type { Pages } from "../auth/sign-in.ts";
import type { HeldCall } from "../policy/answers.ts";
import { type CallStatus, FAILURES, type FailureKind } from "../protocol/calls/record.ts";
import type { RiskySequence } from "../protocol/reports/findings.ts";
import { examplesOf } from "../protocol/reports/outline.ts";
import type { RunListing } from "../protocol/view.ts";
import { labelOf } from "../verdict/label.ts";
import { Badge, Card, count, percent, Table, Time, took } from "./components.tsx";
import { Examples } from "./examples.tsx";
import { originLine } from "./filters.tsx";
import { mayDecide, runPath, sequencePath, type WindowQuery } from "./requests.ts";

/** Lists that more than one page shows. */

export const RunTable = ({ label, runs }: { label: string; runs: RunListing[] }) => (
  <Table
    label={label}
    rows={runs}
    columns={[
      [
        "Goal",
        ({ runId, goal, summary }) => (
          <>
            <a href={runPath(runId)}>{goal}</a>
            <div class="muted">{summary}</div>
          </>
        ),
        "wide",
      ],
      ["Status", (run) => <Badge status={labelOf(run)} />],
      ["Proof", ({ level }) => level && <Badge status={level} />],
      [
        "Checkout",
        ({ checkout, agent, model }) => (
          <>
            {checkout ?? "–"}
            <div class="muted">{originLine({ repo: null, agent, model })}</div>
          </>
        ),
      ],
      ["Attempt", ({ attempt }) => attempt, "number"],
      ["Took", ({ createdAt, endedAt }) => took(endedAt && endedAt - createdAt), "number"],
      ["Started", ({ createdAt }) => <Time at={createdAt} />, "number"],
    ]}
    empty={
      <>
        No runs yet. In a repository, run <code>waybill setup</code> to have your coding agents' work checked whenever
        they stop, or <code>waybill check</code> for a verdict now.
      </>
    }
  />
);

/** The oldest calls held for approval, without their arguments, which only those who decide may read. */
export const WaitingCalls = ({ c, approvals, total }: { c: Context<Pages>; approvals: HeldCall[]; total: number }) =>
  total === 0 ? null : (
    <Card title="Approvals" aside={mayDecide(c) && <a href="/gateway/approvals">Review</a>}>
      <Table
        label="Held calls"
        rows={approvals}
        columns={[
          ["Tool", ({ tool }) => <code>{tool}</code>, "wide"],
          ["Server", ({ server }) => server],
          ["Grant", ({ grantName }) => grantName],
          ["Rule", ({ rule }) => rule],
          ["Asked", ({ createdAt }) => <Time at={createdAt} />, "number"],
        ]}
      />
      {total > approvals.length && (
        <p class="muted">
          These are the oldest {approvals.length} of {count(total)}.
        </p>
      )}
    </Card>
  );

export const RiskyTable = ({
  sequences,
  retained,
  window,
}: {
  sequences: RiskySequence[];
  retained: Set<string>;
  window: WindowQuery;
}) => (
  <Table
    label="Risky sequences"
    rows={sequences}
    columns={[
      [
        "Sequence",
        ({ sequence }) => (
          <a href={sequencePath(sequence, window)}>
            <code>{sequence.join(" → ")}</code>
          </a>
        ),
        "wide",
      ],
      ["Last call fails", ({ errorRate }) => <strong>{percent(errorRate)}</strong>, "number"],
      ["Otherwise", ({ otherwiseRate }) => percent(otherwiseRate), "number"],
      ["Failures", ({ errorCount, totalCount }) => `${count(errorCount)} of ${count(totalCount)}`, "number"],
      [
        "Examples",
        ({ exampleSessions, sequence }) => <Examples of={examplesOf(exampleSessions, sequence)} retained={retained} />,
      ],
    ]}
    empty="No tool fails more after another than chance would explain."
  />
);

export interface ShownCall {
  toolName: string;
  resultStatus: CallStatus;
  timestamp: number;
  durationMs: number | null;
  error: string | null;
  kind: FailureKind | null;
  waitedMs: number | null;
  path: string | null;
}

export const CallTable = ({ calls, offset, found }: { calls: ShownCall[]; offset: number; found?: number }) => (
  <Table
    label="Calls in order"
    rows={calls.map((call, at) => ({ ...call, number: offset + at + 1 }))}
    columns={[
      [
        "#",
        ({ number }) => (
          <span class="muted" id={number === found ? "found" : undefined}>
            {number}
          </span>
        ),
      ],
      [
        "Tool",
        ({ toolName, error, kind, path }) => (
          <>
            <code>{toolName}</code> {path && <code class="muted">{path}</code>}
            {kind && <div>{FAILURES[kind]}</div>}
            {error && <div class="muted prose">{error}</div>}
          </>
        ),
        "wide",
      ],
      ["Result", ({ resultStatus }) => <Badge status={resultStatus} />],
      ["Took", ({ durationMs }) => took(durationMs), "number"],
      ["Waited", ({ waitedMs }) => took(waitedMs || null), "number"],
      ["When", ({ timestamp }) => <Time at={timestamp} />, "number"],
    ]}
    empty="No tool calls were logged."
  />
);
