import { Hono } from "hono";
import { z } from "zod";
import { type Pages, signedIn } from "../../auth/sign-in.ts";
import { DECIDERS } from "../../platform/caller.ts";
import { line } from "../../platform/limits.ts";
import { duration } from "../../platform/text.ts";
import { answerApproval, pendingApprovals } from "../../policy/approvals.ts";
import { Card, Empty, Form } from "../components.tsx";
import { Page, pageHeaders } from "../layout.tsx";
import { formOf } from "../requests.ts";
import { GatewayTabs } from "../tabs.tsx";

const Answer = z.object({ answer: z.enum(["approve", "reject"]), note: line.optional() });

/** The same JSON, with characters that hide or reorder text written as escapes. */
const visible = (json: string) =>
  json.replace(/\p{Cf}/gu, (hidden) =>
    hidden.replace(/./g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`),
  );

export const approvalsPage = new Hono<Pages>()
  .get("/gateway/approvals", pageHeaders, signedIn(...DECIDERS), async (c) => {
    const approvals = await pendingApprovals(c.env, c.var);
    return c.html(
      <Page c={c} title="Gateway">
        <GatewayTabs c={c} />
        {approvals.length === 0 && (
          <div class="card">
            <Empty>
              No call is waiting. A policy holds a tool's calls for a person with <code>approval: true</code>.
            </Empty>
          </div>
        )}
        {approvals.map(({ id, grantName, tool, server, rule, expiresAt, arguments: json }) => (
          <Card
            title={`${grantName} wants to call ${tool} on ${server}`}
            aside={`held by ${rule} · expires in ${duration(expiresAt - Date.now())}`}
          >
            <pre>{visible(json)}</pre>
            <Form action={`/gateway/approvals/${id}`} csrf={c.var.csrf} class="fields">
              <label>
                Note for the agent (optional)
                <input name="note" />
              </label>
              {/* Reject comes first, because Enter in the note presses the first button. */}
              <button type="submit" name="answer" value="reject">
                Reject
              </button>
              <button type="submit" name="answer" value="approve" class="primary">
                Approve once
              </button>
            </Form>
          </Card>
        ))}
      </Page>,
    );
  })
  .post("/gateway/approvals/:id", pageHeaders, signedIn(...DECIDERS), async (c) => {
    const { answer, note } = formOf(c, Answer);
    await answerApproval(c.var, c.req.param("id"), { approve: answer === "approve", note });
    return c.redirect("/gateway/approvals", 303);
  });
