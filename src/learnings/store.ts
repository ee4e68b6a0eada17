import { and, desc, eq, inArray, sql } from "drizzle-orm";
import { z } from "zod";
import { newId } from "../platform/crypto.ts";
import type { Scope } from "../platform/worker/database.ts";
import { CATEGORIES, learningSources, learnings } from "./tables.ts";
import { indexed, phraseQuery, searchQuery, subjectPhrases } from "./terms.ts";

export const Category = z.enum(CATEGORIES);
type Category = z.infer<typeof Category>;

export const Learning = z.object({
  learningId: z.string(),
  key: z.string(),
  content: z.string(),
  category: Category,
  tags: z.array(z.string()),
  sourceCycle: z.string().nullable(),
  author: z.string().nullable(),
  timesSeen: z.number(),
  createdAt: z.number(),
  updatedAt: z.number(),
});
export type Learning = z.infer<typeof Learning>;

export type Lesson = Pick<Learning, "key" | "content" | "category"> & Partial<Pick<Learning, "tags" | "sourceCycle">>;
type Authored = Lesson & { author: string };

const { learningId, key, content, category, tags, sourceCycle, author, timesSeen, createdAt, updatedAt } = learnings;
const shown = { learningId, key, content, category, tags, sourceCycle, author, timesSeen, createdAt, updatedAt };

const keyed = (workspace: string, name: string) => and(eq(learnings.workspace, workspace), eq(key, name));

export const termsOf = (lesson: Lesson) => indexed([lesson.key, lesson.content, ...(lesson.tags ?? [])].join(" "));

function upsert({ db, workspace }: Scope, lesson: Authored) {
  const now = Date.now();
  const changed = { ...lesson, tags: lesson.tags ?? [], terms: termsOf(lesson), updatedAt: now, pulled: null };
  return db
    .insert(learnings)
    .values({ ...changed, workspace, learningId: newId("learning"), timesSeen: 1, createdAt: now })
    .onConflictDoUpdate({ target: [learnings.workspace, key], set: changed });
}

/** Stores or updates a learning by its key, and returns its id. If `tags` is omitted, the old tags are kept. */
export async function recordLearning(scope: Scope, lesson: Authored): Promise<string> {
  const kept = lesson.tags
    ? lesson
    : await scope.db.select({ tags }).from(learnings).where(keyed(scope.workspace, lesson.key)).get();
  return (
    await upsert(scope, { ...lesson, tags: kept?.tags })
      .returning({ learningId })
      .get()
  ).learningId;
}

/** Stores a run's lessons. The same lesson from another run raises `timesSeen`, and is not stored twice. */
export async function recordLessons(scope: Scope, runId: string, lessons: Authored[]): Promise<void> {
  const { db, workspace } = scope;
  for (const lesson of lessons) {
    const sources = and(eq(learningSources.workspace, workspace), eq(learningSources.key, lesson.key));
    await db.batch([
      upsert(scope, { ...lesson, sourceCycle: runId }),
      db.insert(learningSources).values({ workspace, key: lesson.key, runId }).onConflictDoNothing(),
      db
        .update(learnings)
        .set({ timesSeen: db.$count(learningSources, sources) })
        .where(keyed(workspace, lesson.key)),
    ]);
  }
}

export async function deleteLearning({ db, workspace }: Scope, name: string): Promise<boolean> {
  const [deleted] = await db.batch([
    db.delete(learnings).where(keyed(workspace, name)).returning({ key }),
    db.delete(learningSources).where(and(eq(learningSources.workspace, workspace), eq(learningSources.key, name))),
  ]);
  return deleted.length > 0;
}

export const listLearnings = ({ db, workspace }: Scope, only: Category | undefined, limit: number, offset: number) =>
  db
    .select(shown)
    .from(learnings)
    .where(and(eq(learnings.workspace, workspace), only && eq(category, only)))
    .orderBy(desc(updatedAt), desc(learnings.id))
    .limit(limit)
    .offset(offset);

export const searchLearnings = (scope: Scope, text: string, only: Category | undefined, limit: number) =>
  matching(scope, searchQuery(text), only, limit);

async function matching({ db, workspace }: Scope, query: string | null, only: Category | undefined, limit: number) {
  if (!query) return [];
  const found = sql`(SELECT rowid, rank FROM learnings_fts WHERE learnings_fts MATCH ${query}) AS found`;
  return db
    .select(shown)
    .from(learnings)
    .innerJoin(found, sql`found.rowid = ${learnings.id}`)
    .where(and(eq(learnings.workspace, workspace), only && eq(category, only)))
    .orderBy(sql`found.rank`, desc(timesSeen))
    .limit(limit);
}

/** Learnings that share two subject words with a task, or one if it has no more than two. */
export async function relevantLearnings({ db, workspace }: Scope, task: string, limit: number): Promise<Learning[]> {
  const phrases = subjectPhrases(task);
  if (phrases.length === 0) return [];
  const best = await db.all<{ id: number }>(sql`
    SELECT learnings.id FROM json_each(${JSON.stringify(phrases)}) AS phrase
    CROSS JOIN learnings_fts ON learnings_fts MATCH phrase.value
    CROSS JOIN learnings ON learnings.id = learnings_fts.rowid AND workspace = ${workspace}
    GROUP BY learnings.id HAVING count(*) >= ${phrases.length > 2 ? 2 : 1}
    ORDER BY count(*) DESC, timesSeen DESC, updatedAt DESC LIMIT ${limit}`);
  const ids = best.map(({ id }) => id);
  if (ids.length === 0) return [];
  const rows = await db.select({ id: learnings.id, learning: shown }).from(learnings).where(inArray(learnings.id, ids));
  return rows.sort((a, b) => ids.indexOf(a.id) - ids.indexOf(b.id)).map(({ learning }) => learning);
}

/** Learnings that name one of these tools. For a shell call, that is its program and subcommand. */
export const learningsAbout = (scope: Scope, tools: string[], limit: number) =>
  matching(scope, phraseQuery(tools.map((tool) => tool.replace(/^\w+:/, ""))), undefined, limit);
