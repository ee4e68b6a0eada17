import { and, eq, gt, inArray, sql } from "drizzle-orm";
import { z } from "zod";
import { learnings } from "../learnings/tables.ts";
import { list } from "../platform/limits.ts";
import type { Scope } from "../platform/worker/database.ts";
import { learningRows } from "./rows.ts";
import { changes } from "./tables.ts";

/** The way down: a team's learnings, as a laptop reads and stores them. */

const PER_PAGE = 100;

export const LearningsPage = z.object({
  learnings: list(z.record(z.string(), z.unknown()), PER_PAGE),
  /** The keys of those that the team has deleted. */
  deleted: list(z.string(), PER_PAGE),
});

/** The learnings that were written or deleted after a place in the list of changes. */
export async function learningsAfter(scope: Scope, after: number) {
  const changed = await scope.db
    .select()
    .from(changes)
    .where(and(eq(changes.workspace, scope.workspace), eq(changes.type, "learning"), gt(changes.seq, after)))
    .orderBy(changes.seq)
    .limit(PER_PAGE);
  const keys = changed.map(({ id }) => id);
  const rows = await learningRows.read(scope, keys);
  return {
    learnings: rows.map(({ data }): Record<string, unknown> => data),
    deleted: keys.filter((key) => !rows.some(({ id }) => id === key)),
    after: changed.at(-1)?.seq ?? after,
    more: changed.length === PER_PAGE,
  };
}

/** Stores a team's learnings where they are newer than ours. Of those it has deleted, only ones that it gave us go. */
export async function takeLearnings(scope: Scope, page: z.infer<typeof LearningsPage>): Promise<void> {
  const { db, workspace } = scope;
  const deleted = inArray(learnings.key, sql`(SELECT value FROM json_each(${JSON.stringify(page.deleted)}))`);
  await db.batch([
    db.delete(learnings).where(and(eq(learnings.workspace, workspace), eq(learnings.pulled, true), deleted)),
    ...page.learnings.flatMap((data) =>
      learningRows.write(scope, { ...learningRows.check({ type: "learning", id: "", data }), pulled: true }),
    ),
  ]);
}
