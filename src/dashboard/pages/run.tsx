import type { Context } from "hono";
import { Hono } from "hono";
import { z } from "zod";
import { type Pages, signedIn } from "../../auth/sign-in.ts";
import { line, name } from "../../platform/limits.ts";
import { hasEnded, type RunView } from "../../protocol/view.ts";
import { acceptRun, awaitRun, decideRun, rejectRun } from "../../runs/service.ts";
import { Badge, Form, Notice, Time, toneOf } from "../components.tsx";
import { Page, pageHeaders } from "../layout.tsx";
import { formOf, isAdmin, position, queryOf, runPath } from "../requests.ts";
import { standingOf } from "../tables.tsx";
import { Changes, Checks, Commands, Plan, Receipts, receiptStatus } from "./run-evidence.tsx";
import { Output, readOutput } from "./run-output.tsx";
import { Timeline } from "./run-timeline.tsx";

const Query = z.object({ cursor: position, command: name.optional(), commands: position });
const Acceptance = z.object({ tree: name, reason: line.optional() });
const Rejection = Acceptance.extend({ tree: name.nullable().default(null), attempt: position.unwrap() });
const REFRESH_MS = { running: 1500, idle: 5000 };

const contextOf = (c: Context<Pages>) => ({ ...c.var, env: c.env });

function Actions({ run, csrf }: { run: RunView; csrf: string }) {
  const { runId, status, attempt, verification } = run;
  const path = runPath(runId);
  const { causes, tree, acceptedBy, acceptedTree } = verification;
  const held = causes.length > 0 && !acceptedBy;
  const carried = !!acceptedBy && acceptedTree !== tree;
  return (
    <>
      {held && tree && (
        <Form action={`${path}/accept`} csrf={csrf}>
          <input type="hidden" name="tree" value={tree} />
          <input name="reason" aria-label="Reason for accepting" placeholder="Reason (optional)" />
          <button type="submit" class="primary">
            Accept tree {tree.slice(0, 8)}
          </button>
        </Form>
      )}
      {(held || carried || status === "needs_attention") && (
        <Form action={`${path}/reject`} csrf={csrf}>
          <input type="hidden" name="tree" value={tree ?? ""} />
          <input type="hidden" name="attempt" value={attempt} />
          <input name="reason" aria-label="Reason for rejecting" placeholder="Reason (optional)" />
          <button type="submit">Reject</button>
        </Form>
      )}
      {(status === "paused" || (hasEnded(status) && status !== "completed")) && (
        <Form action={`${path}/resume`} csrf={csrf}>
          <input type="hidden" name="attempt" value={attempt} />
          <button type="submit">Resume</button>
        </Form>
      )}
      {!hasEnded(status) && (
        <Form action={`${path}/cancel`} csrf={csrf}>
          <button type="submit">Cancel run</button>
        </Form>
      )}
    </>
  );
}

export const runPage = new Hono<Pages>()
  .get("/runs/:id", pageHeaders, signedIn("admin", "viewer"), async (c) => {
    const [context, query] = [contextOf(c), queryOf(c, Query)];
    const run = await awaitRun(context, c.req.param("id"), 0, query.commands);
    const [output, receipts] = await Promise.all([
      readOutput(context, run.runId, query.cursor ?? 0, query.command),
      receiptStatus(context, run),
    ]);
    const { verified, acceptedBy, rejectedBy } = run.verification;
    const standing = acceptedBy ? "accepted" : rejectedBy ? "rejected" : standingOf({ status: run.status, verified });
    const refresh = hasEnded(run.status) ? undefined : REFRESH_MS[run.status === "running" ? "running" : "idle"];
    const lead = (
      <div class="actions" data-live={refresh}>
        <Badge status={standing} />
        <code>{run.runId}</code>
        <span>
          {[run.checkout, run.mode, `attempt ${run.attempt}`].filter(Boolean).join(" · ")} · <Time at={run.createdAt} />
        </span>
      </div>
    );
    return c.html(
      <Page c={c} title={run.goal} lead={lead}>
        <Notice tone={toneOf(standing)}>{run.summary}</Notice>
        <div class="actions">{isAdmin(c) && <Actions run={run} csrf={c.var.csrf} />}</div>
        <div class="columns">
          <div class="stack">
            <Timeline run={run} />
            <Plan run={run} />
          </div>
          <div class="stack">
            <Checks run={run} />
            <Changes run={run} />
            <Receipts run={run} status={receipts} />
          </div>
        </div>
        <div>
          <Commands c={c} run={run} />
        </div>
        <Output c={c} runId={run.runId} output={output} filtered={query.command !== undefined} />
      </Page>,
    );
  })
  .post("/runs/:id/resume", pageHeaders, signedIn("admin"), async (c) => {
    const { attempt } = formOf(c, z.object({ attempt: position }));
    await decideRun(contextOf(c), c.req.param("id"), { type: "resumed", by: c.var.caller.name, attempt });
    return c.redirect(runPath(c.req.param("id")), 303);
  })
  .post("/runs/:id/cancel", pageHeaders, signedIn("admin"), async (c) => {
    await decideRun(contextOf(c), c.req.param("id"), { type: "cancelled", by: c.var.caller.name });
    return c.redirect(runPath(c.req.param("id")), 303);
  })
  .post("/runs/:id/accept", pageHeaders, signedIn("admin"), async (c) => {
    await acceptRun(contextOf(c), c.req.param("id"), formOf(c, Acceptance));
    return c.redirect(runPath(c.req.param("id")), 303);
  })
  .post("/runs/:id/reject", pageHeaders, signedIn("admin"), async (c) => {
    await rejectRun(contextOf(c), c.req.param("id"), formOf(c, Rejection));
    return c.redirect(runPath(c.req.param("id")), 303);
  });
