import type { Context } from "hono";
import { Hono } from "hono";
import { z } from "zod";
import { type Pages, signedIn } from "../../auth/sign-in.ts";
import { DECIDERS, PEOPLE } from "../../platform/caller.ts";
import { line, name } from "../../platform/limits.ts";
import { clip } from "../../platform/text.ts";
import { hasEnded, type RunView } from "../../protocol/view.ts";
import { describeUsage } from "../../protocol/work.ts";
import { acceptRun, awaitRun, decideRun, outputsOf, rejectRun, reviewOf } from "../../runs/service.ts";
import { labelOfRun } from "../../verdict/label.ts";
import { describeLevel } from "../../verdict/proof.ts";
import { Badge, Form, Notice, Time, toneOf } from "../components.tsx";
import { Page, pageHeaders } from "../layout.tsx";
import { formOf, isAdmin, mayDecide, position, queryOf, runPath } from "../requests.ts";
import { Checks, Commands, Plan, Receipts, receiptStatus } from "./run-evidence.tsx";
import { Output } from "./run-output.tsx";
import { ProofCard, ReviewCards } from "./run-review.tsx";
import { Timeline } from "./run-timeline.tsx";

const Query = z.object({ command: name.optional() });
const Acceptance = z.object({ tree: name, reason: line.optional() });
const Rejection = Acceptance.extend({ tree: name.nullable().default(null), attempt: position.unwrap() });
const TITLE_LENGTH = 120;
const REFRESH_MS = { running: 1500, idle: 5000 };

const contextOf = (c: Context<Pages>) => ({ ...c.var, env: c.env });

function Actions({ run, c }: { run: RunView; c: Context<Pages> }) {
  const { csrf } = c.var;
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
      {isAdmin(c) && (status === "paused" || (hasEnded(status) && status !== "completed")) && (
        <Form action={`${path}/resume`} csrf={csrf}>
          <input type="hidden" name="attempt" value={attempt} />
          <button type="submit">Resume</button>
        </Form>
      )}
      {isAdmin(c) && !hasEnded(status) && (
        <Form action={`${path}/cancel`} csrf={csrf}>
          <button type="submit">Cancel run</button>
        </Form>
      )}
    </>
  );
}

export const runPage = new Hono<Pages>()
  .get("/runs/:id", pageHeaders, signedIn(...PEOPLE), async (c) => {
    const [context, query] = [contextOf(c), queryOf(c, Query)];
    const run = await awaitRun(context, c.req.param("id"), 0, { allCommands: true });
    const { runId, goal, status, verification } = run;
    const [commands, receipts, review] = await Promise.all([
      outputsOf(context, runId, query.command),
      receiptStatus(context, run),
      reviewOf(context, runId),
    ]);
    const { proof } = verification;
    const standing = labelOfRun(run);
    const title = clip(goal.trim().split("\n")[0] ?? "", TITLE_LENGTH);
    const lead = (
      <div
        class="actions"
        data-live={REFRESH_MS[status === "running" ? "running" : "idle"]}
        data-decides={verification.causes.length > 0 ? verification.tree : undefined}
      >
        <Badge status={standing} />
        <code>{runId}</code>
        <span>
          {[run.checkout, run.mode, `attempt ${run.attempt}`, describeUsage(run.usage)].filter(Boolean).join(" · ")} ·{" "}
          <Time at={run.createdAt} />
        </span>
      </div>
    );
    const isDoubted = verification.verified && ["suspect", "untested"].includes(proof?.level ?? "");
    return c.html(
      <Page c={c} title={title} lead={lead}>
        {title !== goal && (
          <details id="goal">
            <summary>The whole goal</summary>
            <p class="prose">{goal}</p>
          </details>
        )}
        <Notice tone={isDoubted ? "warn" : toneOf(standing)}>{run.summary}</Notice>
        <div>
          {proof?.level === "suspect" && !run.summary.startsWith("Suspect") && (
            <Notice tone="bad">{describeLevel(proof)}</Notice>
          )}
        </div>
        <div class="actions">{mayDecide(c) && <Actions run={run} c={c} />}</div>
        <div class="stack">
          {/* The run may resume between reading it and its review, so show a diff only for the buttons' tree. */}
          {review?.tree === verification.tree && (
            <ReviewCards review={review} changedFiles={verification.changedFiles} />
          )}
        </div>
        <div class="columns">
          <div class="stack">
            <Timeline run={run} />
            <Plan run={run} />
          </div>
          <div class="stack">
            <ProofCard proof={proof} />
            <Checks run={run} />
            <Receipts run={run} status={receipts} />
          </div>
        </div>
        <div>
          <Commands run={run} />
        </div>
        <Output
          runId={runId}
          commands={commands}
          filtered={query.command !== undefined}
          isRunning={!hasEnded(status)}
        />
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
  .post("/runs/:id/accept", pageHeaders, signedIn(...DECIDERS), async (c) => {
    await acceptRun(contextOf(c), c.req.param("id"), formOf(c, Acceptance));
    return c.redirect(runPath(c.req.param("id")), 303);
  })
  .post("/runs/:id/reject", pageHeaders, signedIn(...DECIDERS), async (c) => {
    await rejectRun(contextOf(c), c.req.param("id"), formOf(c, Rejection));
    return c.redirect(runPath(c.req.param("id")), 303);
  });
