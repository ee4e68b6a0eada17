import { type Context, Hono } from "hono";
import { z } from "zod";
import { type Pages, signedIn } from "../../auth/sign-in.ts";
import { DECIDERS } from "../../platform/caller.ts";
import { LIMITS, line } from "../../platform/limits.ts";
import { duration, plural } from "../../platform/text.ts";
import {
  allowancesOf,
  answerApproval,
  describeAnswer,
  endAllowance,
  type HeldCall,
  heldCall,
  pendingApprovals,
} from "../../policy/answers.ts";
import { Card, Empty, Form, Notice, Pager, Rows } from "../components.tsx";
import { Page, pageHeaders } from "../layout.tsx";
import { formOf, position, queryOf } from "../requests.ts";
import { GatewayTabs } from "../tabs.tsx";

const Answer = z.object({ answer: z.enum(["approve", "hour", "reject", "end"]), note: line.optional() });

const approvalPath = (id: string) => `/gateway/approvals/${encodeURIComponent(id)}`;

const AnswerForm = ({ c, id }: { c: Context<Pages>; id: string }) => (
  <Form action={approvalPath(id)} csrf={c.var.csrf} class="stack">
    {/* In a text area, Enter presses no button. */}
    <label>
      Note for the agent (optional)
      <textarea name="note" rows={2} maxlength={LIMITS.lineLength} />
    </label>
    <div class="actions">
      <button type="submit" name="answer" value="approve" class="primary">
        Approve once
      </button>
      <button type="submit" name="answer" value="hour">
        Allow this tool for an hour
      </button>
      <button type="submit" name="answer" value="reject">
        Reject
      </button>
    </div>
  </Form>
);

function HeldCallCard({ c, call }: { c: Context<Pages>; call: HeldCall }) {
  const { id, grantName, tool, server, rule, status, expiresAt, readable: args } = call;
  const expiry = status === "pending" ? ` · expires in ${duration(expiresAt - Date.now())}` : "";
  return (
    <Card
      title={`${grantName} ${status === "pending" ? "wants" : "asked"} to call ${tool} on ${server}`}
      aside={
        <>
          <a href={approvalPath(id)}>{id}</a> · held by {rule}
          {expiry}
        </>
      }
    >
      {args.length === 0 && <p class="muted">It has no arguments.</p>}
      {args.map(({ name, value }) => (
        <div>
          <code>{name}</code>
          <pre class="argument" tabindex={0}>
            {value}
          </pre>
        </div>
      ))}
      {status === "pending" && <AnswerForm c={c} id={id} />}
      {call.forAnHour && (
        <Form action={approvalPath(id)} csrf={c.var.csrf}>
          <button type="submit" name="answer" value="end">
            End this allowance now
          </button>
        </Form>
      )}
    </Card>
  );
}

function whatFollows({ status, forAnHour, grantName, tool }: HeldCall): string {
  if (status === "rejected") return "It will not run.";
  if (forAnHour)
    return `Until then ${grantName} may call ${tool} with any arguments that this rule would hold, its other waiting calls included.`;
  return status === "used" ? "The agent has made the call." : "It runs when the agent calls again.";
}

export const approvalsPage = new Hono<Pages>()
  .get("/gateway/approvals", pageHeaders, signedIn(...DECIDERS), async (c) => {
    const { offset = 0 } = queryOf(c, z.object({ offset: position }));
    const { approvals, total, nextOffset } = await pendingApprovals(c.env, c.var, offset);
    const allowances = await allowancesOf(c.env, c.var);
    if (offset > 0 && approvals.length === 0) return c.redirect("/gateway/approvals", 303);
    const shown =
      total > approvals.length ? ` These are ${offset + 1} to ${offset + approvals.length}, oldest first.` : "";
    return c.html(
      <Page c={c} title="Gateway" lead={total > 0 && `${plural(total, "call")} waiting.${shown}`}>
        <GatewayTabs c={c} />
        {allowances.length > 0 && (
          <Card title="Allowed for an hour">
            <Rows
              of={allowances.map(({ id, grantName, tool, server }) => (
                <a href={approvalPath(id)}>
                  {grantName} may call {tool} on {server}
                </a>
              ))}
            />
          </Card>
        )}
        {total === 0 && (
          <div class="card">
            <Empty>
              No call is waiting. A policy holds a tool's calls for a person with <code>approval: true</code>.
            </Empty>
          </div>
        )}
        {approvals.map((call) => (
          <HeldCallCard c={c} call={call} />
        ))}
        <Pager c={c} by="offset" next={nextOffset} />
      </Page>,
    );
  })
  // An answer ends on this page, where no other call's buttons can take a second click.
  .get("/gateway/approvals/:id", pageHeaders, signedIn(...DECIDERS), async (c) => {
    const call = await heldCall(c.env, c.var, c.req.param("id"));
    const { id, status, answeredBy, note } = call;
    return c.html(
      <Page c={c} title="Gateway">
        <GatewayTabs c={c} />
        {status !== "pending" && (
          <Notice tone={status === "rejected" ? "warn" : "good"}>
            {id} was {describeAnswer(call)} by {answeredBy ?? "a person"}. {whatFollows(call)}{" "}
            {note && `The note says: ${note}`} <a href="/gateway/approvals">Back to the waiting calls</a>
          </Notice>
        )}
        <HeldCallCard c={c} call={call} />
      </Page>,
    );
  })
  .post("/gateway/approvals/:id", pageHeaders, signedIn(...DECIDERS), async (c) => {
    const { answer, note } = formOf(c, Answer);
    if (answer === "end")
      return endAllowance(c.var, c.req.param("id")).then(() => c.redirect("/gateway/approvals", 303));
    await answerApproval(c.var, c.req.param("id"), {
      approve: answer !== "reject",
      forAnHour: answer === "hour",
      note,
    });
    return c.redirect(approvalPath(c.req.param("id")), 303);
  });
