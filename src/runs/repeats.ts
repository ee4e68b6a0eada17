import { and, eq, lt, ne, sql } from "drizzle-orm";
import { mac, newId } from "../platform/crypto.ts";
import { logFault } from "../platform/worker/faults.ts";
import type { ToolContext } from "../platform/worker/tool.ts";
import type { RunView } from "../protocol/view.ts";
import { runCalls } from "./tables.ts";

/** Makes a call safe to send again when its answer never arrived, though it has no idempotency key or attempt. */

/** Longer than any call waits. */
const REMEMBER_MS = 15 * 60_000;
/** How long a call that does not wait may take. Identical ones within this time are meant to be several. */
const ANSWER_MS = 10_000;
const GIVEN_UP = 0;

const REPEATED = "This call repeats an earlier one, so nothing was run again, and later edits may not be covered.";

/** A run as it is shown to a call that changed nothing. Its verdict is on the work as it was at the earlier call. */
export const asRepeat = (view: RunView): RunView =>
  view.summary.endsWith(REPEATED) ? view : { ...view, summary: `${view.summary} ${REPEATED}` };

const requestOf = ({ mcpSession, requestId }: ToolContext) => `${mcpSession ?? newId("request")} ${requestId}`;

/** Carries a call out under `key` or, if the same call is unanswered, under the key that that one was given. */
export async function joiningRepeats(
  context: ToolContext,
  { waitSeconds, ...call }: { waitSeconds: number },
  key: string,
  carryOut: (key: string) => Promise<RunView>,
): Promise<RunView> {
  const { env, db, workspace, caller } = context;
  const now = Date.now();
  const digest = mac(env.WAYBILL_SECRET, "run call", caller.id, JSON.stringify(call));
  const latest = { request: requestOf(context), at: now, repeatsFrom: waitSeconds > 0 ? now : now + ANSWER_MS };
  const [, [claim]] = await db.batch([
    db.delete(runCalls).where(and(eq(runCalls.workspace, workspace), lt(runCalls.at, now - REMEMBER_MS))),
    db
      .insert(runCalls)
      .values({ workspace, digest, key, ...latest })
      .onConflictDoUpdate({
        target: [runCalls.workspace, runCalls.digest],
        set: { ...latest, key: sql`iif(repeatsFrom <= ${waitSeconds > 0 ? now + ANSWER_MS : now}, key, ${key})` },
      })
      .returning(),
  ]);
  const answered = async () => {
    if (context.signal?.aborted) return noteGivenUp(context, latest.request);
    const own = and(
      eq(runCalls.workspace, workspace),
      eq(runCalls.digest, digest),
      eq(runCalls.request, latest.request),
    );
    await db
      .update(runCalls)
      .set({ repeatsFrom: null })
      .where(and(own, ne(runCalls.repeatsFrom, GIVEN_UP)));
  };
  const view = await carryOut(claim?.key ?? key).finally(() =>
    answered().catch((error) => logFault("a call could not be marked as answered", error)),
  );
  return claim?.key === key ? view : asRepeat(view);
}

/** Records that a client has stopped waiting for a call. */
export async function noteGivenUp(context: ToolContext, request = requestOf(context)): Promise<void> {
  await context.db
    .update(runCalls)
    .set({ repeatsFrom: GIVEN_UP })
    .where(and(eq(runCalls.workspace, context.workspace), eq(runCalls.request, request)));
}
