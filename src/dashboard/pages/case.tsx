import { type Context, Hono } from "hono";
import { z } from "zod";
import { type Pages, signedIn } from "../../auth/sign-in.ts";
import { findCase, fixesOf, setCaseStatus } from "../../dogfood/failures.ts";
import { CASE_STATUSES } from "../../dogfood/tables.ts";
import { PEOPLE } from "../../platform/caller.ts";
import { clip } from "../../platform/text.ts";
import { Badge, Card, Empty, Facts, Form, Options, Rows, Time } from "../components.tsx";
import { Page, pageHeaders } from "../layout.tsx";
import { casePath, dogfoodPath, formOf, isAdmin, link } from "../requests.ts";

type Case = Pick<Awaited<ReturnType<typeof findCase>>, "id" | "status" | "symptom" | "claimed" | "setBy">;

export const CaseStatus = ({ c, of: { id, status, symptom, claimed, setBy } }: { c: Context<Pages>; of: Case }) => (
  <>
    {isAdmin(c) ? (
      <Form action={link(casePath(id), c.req.query())} csrf={c.var.csrf}>
        <select name="status" aria-label={`Status of: ${clip(symptom, 60)}`}>
          <Options of={CASE_STATUSES} chosen={status} />
        </select>
        <button type="submit">Set</button>
      </Form>
    ) : (
      !claimed && <Badge status={status} />
    )}
    {claimed && <Badge status="claimed fixed" />}
    {setBy && <div class="muted">Set by {setBy}</div>}
  </>
);

export const FixBadge = ({ status, evidence }: { status: string; evidence: string }) => (
  <Badge status={status === "verified" && evidence === "claimed" ? "claimed" : status} />
);

export const casePage = new Hono<Pages>()
  .get("/dogfood/cases/:id", pageHeaders, signedIn(...PEOPLE), async (c) => {
    const found = await findCase(c.var, c.req.param("id"));
    const fixes = (await fixesOf(c.var, [found.id])).map((fix) => (
      <Facts
        of={{
          Fix: fix.description,
          Result: <FixBadge {...fix} evidence={found.claimed ? "claimed" : fix.evidence} />,
          Scores:
            fix.newScore === null ? null : `${fix.priorScore ?? "–"} before, ${fix.newScore} after (${fix.evidence})`,
          Replay: fix.proofSessionId && <a href={dogfoodPath(fix.proofSessionId)}>{fix.proofSessionId}</a>,
          Cause: fix.rootCause,
          Layer: fix.layerCorrected,
          "Guarded by": fix.regressionProtection,
          By: fix.author,
          Recorded: <Time at={fix.createdAt} />,
        }}
      />
    ));
    return c.html(
      <Page c={c} title="Failure case" lead={<code>{found.id}</code>}>
        <Card title="Case">
          <Facts
            of={{
              Symptom: found.symptom,
              Cause: found.rootCause,
              Layer: found.systemLayer,
              Severity: <Badge status={found.severity} />,
              Session: <a href={dogfoodPath(found.sessionId)}>{found.sessionId}</a>,
              Opened: <Time at={found.createdAt} />,
              Status: <CaseStatus c={c} of={found} />,
            }}
          />
        </Card>
        <Card title="Fixes, newest first">
          {fixes.length > 0 ? <Rows of={fixes} /> : <Empty>No fix has been recorded.</Empty>}
        </Card>
      </Page>,
    );
  })
  .post("/dogfood/cases/:id", pageHeaders, signedIn("admin"), async (c) => {
    await setCaseStatus(c.var, c.req.param("id"), formOf(c, z.object({ status: z.enum(CASE_STATUSES) })).status);
    return c.redirect(`${link("/dogfood", c.req.query())}#failures`, 303);
  });
