import { Hono } from "hono";
import { z } from "zod";
import { type Pages, signedIn } from "../../auth/sign-in.ts";
import { wholeSession } from "../../dogfood/sessions.ts";
import { countedOf } from "../../dogfood/standing.ts";
import { PEOPLE } from "../../platform/caller.ts";
import { duration } from "../../platform/text.ts";
import { DIMENSIONS } from "../../protocol/rubric.ts";
import { Badge, Card, Facts, Pager, Rows, Time } from "../components.tsx";
import { Page, pageHeaders } from "../layout.tsx";
import { dogfoodPath, position, queryOf, runPath } from "../requests.ts";
import { CallTable } from "../tables.tsx";

type Session = Awaited<ReturnType<typeof wholeSession>>;

const yesOrNo = (flag: boolean | null) => (flag === null ? null : flag ? "yes" : "no");

/** An observation's fields, as a reader would name them. */
const LABELS: Record<string, string> = {
  field: "What was corrected",
  correctionType: "Kind",
  beforeValue: "Before",
  afterValue: "After",
  question: "Question",
  priorSessionId: "First asked in",
  packetType: "Packet",
  exported: "Exported",
  delegated: "Delegated",
  reused: "Reused",
  abandoned: "Abandoned",
  humanEditsCount: "Edits by a person",
};

function shown(name: string, value: unknown) {
  if (value === null || typeof value === "boolean") return yesOrNo(value);
  return name === "priorSessionId" ? <a href={dogfoodPath(String(value))}>{value}</a> : String(value);
}

const Judgement = ({ judged, counts }: { judged: Session["judgements"][number]; counts: boolean }) => (
  <Card
    title={judged.overall === null ? "Not scored" : `Scored ${judged.overall} of 5`}
    aside={`${judged.kind} judge: ${judged.judge}${judged.selfJudged ? ", judging its own work" : ""}${counts ? "" : ". Another score counts in its place"}`}
  >
    <Facts
      of={{
        ...Object.fromEntries(
          DIMENSIONS.map((name) => [
            name,
            <>
              <strong>{judged.scores[name] ?? "–"}</strong> <span class="muted">{judged.reasons[name]}</span>
            </>,
          ]),
        ),
        "Why not": judged.unjudged,
        Notes: judged.notes,
        Failures: judged.failureClasses.join(", ") || null,
      }}
    />
  </Card>
);

function Observations({ title, of }: { title: string; of: Session["corrections"] }) {
  if (of.length === 0) return null;
  return (
    <Card title={title}>
      <Rows
        of={of.map(({ id: _, at, ...details }) => (
          <Facts
            of={{
              ...Object.fromEntries(
                Object.entries(details).map(([name, value]) => [LABELS[name] ?? name, shown(name, value)]),
              ),
              Recorded: <Time at={at} />,
            }}
          />
        ))}
      />
    </Card>
  );
}

export const dogfoodSessionPage = new Hono<Pages>().get("/dogfood/:id", pageHeaders, signedIn(...PEOPLE), async (c) => {
  const { offset = 0 } = queryOf(c, z.object({ offset: position }));
  const session = await wholeSession(c.var, c.req.param("id"), offset);
  const { runId, startedAt, endedAt, timeToFirstUsefulOutput } = session;
  return c.html(
    <Page c={c} title={`Session of ${session.loopType}`} lead={<code>{session.sessionId}</code>}>
      <div class="columns">
        <div class="stack">
          {session.judgements.toReversed().map((judged) => (
            <Judgement
              judged={judged}
              counts={
                judged.overall === null ||
                countedOf(session.judgements.filter(({ kind }) => kind === judged.kind)).includes(judged)
              }
            />
          ))}
          <Card title="Tool calls">
            <CallTable calls={session.calls} offset={offset} />
            <Pager c={c} by="offset" next={session.nextCallOffset} />
          </Card>
        </div>
        <div class="stack">
          <Card title="Session">
            <Facts
              of={{
                Status: <Badge status={session.status} />,
                Started: <Time at={startedAt} />,
                Took: endedAt && duration(endedAt - startedAt),
                Repository: session.repo,
                Agent: session.agent,
                Model: session.model,
                Run: runId && <a href={runPath(runId)}>{runId}</a>,
                "First useful output": timeToFirstUsefulOutput && duration(timeToFirstUsefulOutput),
                "Delegation worked": yesOrNo(session.delegationSucceeded),
                "Packet exported": yesOrNo(session.packetExported),
                "Packet version": session.packetVersionUsed,
                Notes: session.notes,
              }}
            />
          </Card>
          <Observations title="Corrections" of={session.corrections} />
          <Observations title="Repeated questions" of={session.repeatedQuestions} />
          <Observations title="Ratings" of={session.ratings} />
        </div>
      </div>
    </Page>,
  );
});
