import { and, desc, eq } from "drizzle-orm";
import { newId, sha256 } from "../platform/crypto.ts";
import type { Scope } from "../platform/worker/database.ts";
import { findDogfoodSession } from "./sessions.ts";
import { observations } from "./tables.ts";

type Kind = (typeof observations.$inferSelect)["kind"];

export async function observe(
  scope: Scope,
  kind: Kind,
  sessionId: string | undefined,
  details: Record<string, unknown>,
  topic?: string,
) {
  if (sessionId !== undefined) await findDogfoodSession(scope, sessionId);
  const id = newId(kind);
  await scope.db
    .insert(observations)
    .values({ workspace: scope.workspace, id, kind, sessionId, topic, details, at: Date.now() });
  return id;
}

/**
 * Records a repeated question. `timeSinceLastAsked` runs from when the same words were last recorded, or else from the
 * start of the prior dogfood session, and is null with neither.
 */
export async function recordQuestion(scope: Scope, question: string, sessionId?: string, priorSessionId?: string) {
  const topic = sha256(
    question
      .toLowerCase()
      .replace(/[\s\p{P}]+/gu, " ")
      .trim(),
  ).slice(0, 32);
  const prior = priorSessionId === undefined ? undefined : await findDogfoodSession(scope, priorSessionId);
  const last = await scope.db
    .select({ at: observations.at })
    .from(observations)
    .where(and(eq(observations.workspace, scope.workspace), eq(observations.topic, topic)))
    .orderBy(desc(observations.at))
    .limit(1)
    .get();
  const askedAt = last?.at ?? prior?.startedAt;
  const eventId = await observe(scope, "question", sessionId, { question, priorSessionId }, topic);
  return { eventId, question, timeSinceLastAsked: askedAt === undefined ? null : Date.now() - askedAt, recorded: true };
}
