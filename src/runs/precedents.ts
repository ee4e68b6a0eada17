import { and, desc, eq, isNotNull, isNull, lt, lte, type SQL, sql } from "drizzle-orm";
import type { BatchItem } from "drizzle-orm/batch";
import type { Scope } from "../platform/worker/database.ts";
import { acceptedTreeOf, machineOf, noPrecedents, type Placement, type Precedents, type Run } from "./machine/state.ts";
import { clearedTrees } from "./tables.ts";

/** Stores the trees that runs on a machine verified or accepted, to advance a local base and carry acceptances over. */

const CLEARED_SENT = 50;
const ACCEPTANCES_SENT = 20;

type Row = typeof clearedTrees.$inferSelect;

/** A run's row in `cleared_trees`. Null unless the run adds something that a later one can rely on. */
function rowOf(run: Run): Row | null {
  const { id: runId, workspace, version, checkout, research, verdict, work, acceptedBy, endedAt } = run;
  const machine = machineOf(run);
  const { tree } = work;
  if (!research?.pinned.baseSource || !verdict || !machine || !checkout || !tree || endedAt === null) return null;
  const { base, baseTree, baseSource } = research.pinned;
  const row = {
    workspace,
    runId,
    version,
    machine,
    checkout,
    base,
    baseSource,
    tree,
    at: acceptedBy ? run.updatedAt : endedAt,
  };
  if (verdict.verified) return baseSource === "caller" || tree === baseTree ? null : { ...row, acceptance: null };
  const { carried, causes } = verdict;
  if (!acceptedBy || (carried?.base === base && carried.tree === tree)) return null;
  const seen = { seenTree: acceptedTreeOf(run) ?? tree, seenIn: carried?.seenIn ?? runId };
  return { ...row, acceptance: { by: acceptedBy, ...seen, causes } };
}

/** Statements that update `cleared_trees` to this version of a run. None for a copy from another instance. */
export function recordClearing({ db, workspace }: Scope, run: Run): BatchItem<"sqlite">[] {
  if (run.copiedBy || !run.research) return [];
  const remove = (...where: SQL[]) =>
    db.delete(clearedTrees).where(and(eq(clearedTrees.workspace, workspace), ...where));
  const stale = remove(eq(clearedTrees.runId, run.id), lt(clearedTrees.version, run.version));
  const withdrawn = run.verdict?.withdrawn;
  if (withdrawn) {
    return [
      stale,
      remove(isNotNull(clearedTrees.acceptance), sql`${clearedTrees.acceptance} ->> 'seenIn' = ${withdrawn}`),
    ];
  }
  const row = rowOf(run);
  if (!row) return [stale];
  // A tree that is verified again keeps one row, so that repeats do not crowd out other trees.
  const repeats = remove(
    ...(["machine", "base", "baseSource", "tree"] as const).map((column) => eq(clearedTrees[column], row[column])),
    isNull(clearedTrees.acceptance),
    lte(clearedTrees.at, row.at),
  );
  return [stale, ...(row.acceptance ? [] : [repeats]), db.insert(clearedTrees).values(row).onConflictDoNothing()];
}

/** Loads the machine's newest precedents, plus the checkout's own, which other repositories could crowd out. */
export async function precedentsOf(
  { db, workspace }: Scope,
  { machine, checkout }: Omit<Placement, "folder">,
): Promise<Precedents> {
  if (!machine || !checkout) return noPrecedents();
  const newest = (limit: number, ...where: SQL[]) =>
    db
      .select()
      .from(clearedTrees)
      .where(and(eq(clearedTrees.workspace, workspace), eq(clearedTrees.machine, machine), ...where))
      .orderBy(desc(clearedTrees.at))
      .limit(limit);
  const [local, accepted] = [eq(clearedTrees.baseSource, "local"), isNotNull(clearedTrees.acceptance)];
  const own = eq(clearedTrees.checkout, checkout);
  const [cleared, ownCleared, acceptances, ownAcceptances] = await db.batch([
    newest(CLEARED_SENT, local),
    newest(CLEARED_SENT, local, own),
    newest(ACCEPTANCES_SENT, accepted),
    newest(ACCEPTANCES_SENT, accepted, own),
  ]);
  return {
    cleared: distinct([...cleared, ...ownCleared]).map(({ base, tree }) => ({ base, tree })),
    acceptances: distinct([...acceptances, ...ownAcceptances]).flatMap(({ runId, base, tree, acceptance }) =>
      acceptance ? [{ runId, base, tree, ...acceptance }] : [],
    ),
  };
}

const distinct = (rows: Row[]) =>
  rows.filter((row, at) => rows.findIndex(({ base, tree }) => base === row.base && tree === row.tree) === at);
