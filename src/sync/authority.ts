import type { KeyObject } from "node:crypto";
import type { Actor } from "../auth/audit.ts";
import { callerById } from "../auth/grants.ts";
import { runOfSession } from "../dogfood/judging.ts";
import { findDogfoodSession } from "../dogfood/sessions.ts";
import type { Catalog } from "../mcp/catalog.ts";
import { OWN_SERVER } from "../platform/caller.ts";
import { Problem } from "../platform/errors.ts";
import type { Env } from "../platform/worker/env.ts";
import { decide } from "../policy/decide.ts";
import { policyOf } from "../policy/store.ts";
import { verifyChain } from "../receipts/chain.ts";
import { runObject, unwrap } from "../runs/objects.ts";
import { isTime, type Row } from "./row-type.ts";

/** Holds what an agent's token syncs to what it could do directly. */

/** How far ahead a sender's clock may be. A later time would make its record the newest for good. */
const CLOCK_SKEW_MS = 3_600_000;

/** The tool that writes each type of record, or each kind of observation. */
const TOOLS: Record<string, string> = {
  session: "start_dogfood_session",
  judgement: "judge_session",
  correction: "record_manual_correction",
  question: "record_repeated_question",
  rating: "rate_packet_usefulness",
  case: "classify_failure",
  fix: "record_fix_attempt",
  learning: "record_learning",
  learning_source: "record_learning",
};

/** Only this instance's own gateway makes entries in its log of decisions. */
const NO_DECISION = { server: null, decision: null, policy: null, rule: null, shadowPolicy: null, shadowRule: null };

const forbidden = (message: string) => new Problem("forbidden", message);

/** Throws unless the caller's policy lets it call a tool with these arguments, unasked. It uses up no quota. */
export async function requirePermit(actor: Actor, catalog: Catalog, tool: string, args: unknown): Promise<void> {
  const { label, policy } = (await policyOf(actor, actor.caller, OWN_SERVER)).inForce;
  const risk = catalog.find(tool)?.tool.risk ?? "Destructive";
  const decision = decide(policy, { tool, risk, args });
  const rule = "denial" in decision ? decision.denial.rule : decision.permit.approval?.name;
  if (rule) throw forbidden(`Rule "${rule}" of policy ${label} keeps this token from ${tool}.`);
}

/** Remembers a lookup's answers, misses included, for one request. */
function remembering<Value>(lookUp: (id: string) => Promise<Value>) {
  const known = new Map<string, Promise<Value>>();
  return (id: string) => known.get(id) ?? (known.set(id, lookUp(id)).get(id) as Promise<Value>);
}

/** Makes a function that gives a row as the caller may store it, or throws. `leaveOut` is told of what it drops. */
export function limitsOf(env: Env, actor: Actor, catalog: Catalog, trusted: KeyObject[]) {
  const { caller, workspace } = actor;
  const isOthers = remembering(async (id) => {
    const { grantId = caller.id } = await findDogfoodSession(actor, id).catch(() => ({ grantId: undefined }));
    return grantId !== caller.id && (await callerById(env, grantId)) !== null;
  });
  /** The seal of the run that a dogfood session belongs to, if the sender's keys signed it. */
  const sealFor = remembering(async (sessionId) => {
    const runId = runOfSession(sessionId);
    try {
      return verifyChain(unwrap(await runObject(env, workspace, runId).receipts(caller)), trusted).seal;
    } catch (error) {
      throw error instanceof Problem ? forbidden(`It belongs to ${runId}, which this sender has not synced.`) : error;
    }
  });

  return async (type: string, given: Row, leaveOut: (reason: string) => void): Promise<Row> => {
    const row = "grantId" in given ? { ...given, grantId: caller.id } : given;
    if (type === "call") return { ...row, ...NO_DECISION };
    if (type === "usage") return row;
    if (type === "report") throw forbidden("Only an admin restores reports.");
    if (Object.entries(row).some(([name, value]) => isTime(name) && Number(value) > Date.now() + CLOCK_SKEW_MS))
      throw new Problem("invalid", "It is dated in the future. Set the sender's clock.");
    if (type === "session" && row.runId) {
      const { verified } = await sealFor(String(row.id));
      return { ...row, runId: runOfSession(String(row.id)), runVerified: verified };
    }
    if (type === "judgement" && row.kind !== "caller") return (await sealFor(String(row.sessionId))) && row;
    const tool = TOOLS[type === "observation" ? String(row.kind) : type];
    if (tool) await requirePermit(actor, catalog, tool, { ...(row.details as Row), ...row });
    if (type === "session") return { ...row, runVerified: null };
    if (type === "judgement") {
      const selfJudged = !(await isOthers(String(row.sessionId)));
      // The sender's second judge is not independent here, but keeps its name, so that the author cannot revise it.
      return {
        ...row,
        selfJudged,
        byPerson: null,
        judge: selfJudged && !row.selfJudged ? `${caller.name} for ${row.judge}` : caller.name,
      };
    }
    if (type === "fix") return { ...row, evidence: "claimed", author: caller.name };
    if (type === "learning") return { ...row, author: caller.name, pulled: null };
    if (type === "case" && (row.status === "wont_fix" || (row.status === "open" && row.updatedAt))) {
      leaveOut(`The case was taken, but only an admin sets its status to ${row.status}.`);
      return { ...row, status: "open", setBy: null, updatedAt: null };
    }
    if (type === "case" && row.status !== "open") await requirePermit(actor, catalog, TOOLS.fix as string, row);
    return type === "case" ? { ...row, setBy: null } : row;
  };
}
