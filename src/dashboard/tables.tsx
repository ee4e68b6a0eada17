import type { Context } from "hono";
import type { Pages } from "../auth/sign-in.ts";
import type { HeldCall } from "../policy/answers.ts";
import type { RiskySequence } from "../protocol/reports/findings.ts";
import type { RunListing } from "../protocol/view.ts";
import { labelOf } from "../verdict/label.ts";
import { Badge, Card, count, percent, Table, Time, took } from "./components.tsx";
import { mayDecide, pairPath, runPath, sessionPath } from "./requests.ts";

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
      ["Checkout", ({ checkout }) => checkout],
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

export const Examples = ({ sessions }: { sessions: string[] }) => (
  <span class="tabs">
    {sessions.slice(0, 3).map((session, at) => (
      <a href={sessionPath(session)} title={session} aria-label={`Example ${at + 1}: session ${session}`}>
        {at + 1}
      </a>
    ))}
  </span>
);

export const RiskyTable = ({ sequences }: { sequences: RiskySequence[] }) => (
  <Table
    label="Risky sequences"
    rows={sequences}
    columns={[
      [
        "Sequence",
        ({ sequence }) => (
          <a href={pairPath(...(sequence.slice(-2) as [string, string]))}>
            <code>{sequence.join(" → ")}</code>
          </a>
        ),
        "wide",
      ],
      ["Last call fails", ({ errorRate }) => <strong>{percent(errorRate)}</strong>, "number"],
      ["Otherwise", ({ otherwiseRate }) => percent(otherwiseRate), "number"],
      ["Failures", ({ errorCount, totalCount }) => `${count(errorCount)} of ${count(totalCount)}`, "number"],
      ["Examples", ({ exampleSessions }) => <Examples sessions={exampleSessions} />],
    ]}
    empty="No tool fails more after another than chance would explain."
  />
);

export interface ShownCall {
  toolName: string;
  resultStatus: string;
  timestamp: number;
  durationMs: number | null;
  error: string | null;
}

export const CallTable = ({ calls, offset }: { calls: ShownCall[]; offset: number }) => (
  <Table
    label="Calls in order"
    rows={calls.map((call, at) => ({ ...call, number: offset + at + 1 }))}
    columns={[
      ["#", ({ number }) => <span class="muted">{number}</span>],
      [
        "Tool",
        ({ toolName, error }) => (
          <>
            <code>{toolName}</code>
            {error && <div class="muted prose">{error}</div>}
          </>
        ),
        "wide",
      ],
      ["Result", ({ resultStatus }) => <Badge status={resultStatus} />],
      ["Took", ({ durationMs }) => took(durationMs), "number"],
      ["When", ({ timestamp }) => <Time at={timestamp} />, "number"],
    ]}
    empty="No tool calls were logged."
  />
);
