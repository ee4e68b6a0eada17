import { and, desc, eq, lt } from "drizzle-orm";
import type { BatchItem } from "drizzle-orm/batch";
import type { Caller } from "../platform/caller.ts";
import { cacheOf } from "../platform/worker/cache.ts";
import type { Scope } from "../platform/worker/database.ts";
import { auditLog } from "./tables.ts";

export interface Actor extends Scope {
  caller: Caller;
}

/** Makes an administrative change and its audit entry in one transaction. */
export async function commitWithAudit(
  actor: Actor,
  action: string,
  subject: string,
  ...changes: BatchItem<"sqlite">[]
): Promise<void> {
  const { db, workspace, caller } = actor;
  const entry = db.insert(auditLog).values({ workspace, at: Date.now(), actor: caller.name, action, subject });
  await db.batch([entry, ...changes]);
  cacheOf(actor).clear();
}

export const auditEntries = ({ db, workspace }: Scope, before = Number.MAX_SAFE_INTEGER) =>
  db
    .select()
    .from(auditLog)
    .where(and(eq(auditLog.workspace, workspace), lt(auditLog.id, before)))
    .orderBy(desc(auditLog.id))
    .limit(100);
