import type { KeyObject } from "node:crypto";
import { isDeepStrictEqual } from "node:util";
import { and, eq } from "drizzle-orm";
import type { BatchItem } from "drizzle-orm/batch";
import { z } from "zod";
import { type Actor, commitWithAudit } from "../auth/audit.ts";
import { liveGrant } from "../auth/grants.ts";
import { storeCalls } from "../calls/ingest.ts";
import type { CallRow } from "../calls/log.ts";
import { storeUsage, type UsageRow } from "../calls/usage.ts";
import { addTerm, NewTerm, termsOf } from "../dogfood/terms.ts";
import type { Catalog } from "../mcp/catalog.ts";
import { mayUseCheckout } from "../platform/caller.ts";
import { Problem, parse } from "../platform/errors.ts";
import { fields } from "../platform/loose-json.ts";
import { maskInput } from "../platform/secrets.ts";
import { cacheOf } from "../platform/worker/cache.ts";
import type { Scope } from "../platform/worker/database.ts";
import type { Env } from "../platform/worker/env.ts";
import { Origin } from "../protocol/calls/record.ts";
import { Chunk } from "../protocol/messages.ts";
import type { Remark, SyncRecord, SyncResult } from "../protocol/sync.ts";
import { Bundle, verifyChain } from "../receipts/chain.ts";
import { publicKeysIn } from "../receipts/envelope.ts";
import type { Run } from "../runs/machine/state.ts";
import { runObject, unwrap } from "../runs/objects.ts";
import { limitsOf, requirePermit } from "./authority.ts";
import { isBackupType, restoreRecord } from "./backup.ts";
import type { Row } from "./row-type.ts";
import { rowTypeOf } from "./rows.ts";
import { enrolledKeys } from "./tables.ts";

export async function enrolledKeysOf({ db, workspace }: Scope, grantName?: string): Promise<string> {
  const own = and(eq(enrolledKeys.workspace, workspace), grantName ? eq(enrolledKeys.grantName, grantName) : undefined);
  return (await db.selectDistinct({ pem: enrolledKeys.publicKey }).from(enrolledKeys).where(own))
    .map(({ pem }) => pem)
    .join("");
}

export async function enrol(actor: Actor, grantName: string, pem: string): Promise<number> {
  await liveGrant(actor, grantName);
  const keys = publicKeysIn(pem).map((key) => key.export({ type: "spki", format: "pem" }).toString());
  if (keys.length === 0) throw new Problem("invalid", "That holds no public key. `waybill keys` prints the sender's.");
  const inserts = keys.map((publicKey) =>
    actor.db.insert(enrolledKeys).values({ workspace: actor.workspace, grantName, publicKey }).onConflictDoNothing(),
  );
  await commitWithAudit(actor, "key.enroll", `${keys.length} for ${grantName}`, ...inserts);
  return keys.length;
}

const Archive = z.object({ state: z.looseObject({ origin: Origin.optional() }), receipts: Bundle });

/**
 * Verifies and stores a synced run. Its state is not signed, so everything in it that says how the run ended has to
 * agree with its signed seal.
 */
async function takeRun(
  env: Env,
  { workspace, caller }: Actor,
  { id, data }: SyncRecord,
  trusted: KeyObject[],
): Promise<void> {
  const { state, receipts } = parse(Archive, data, "run");
  const { runId, seal } = verifyChain(receipts, trusted);
  const { request, verdict, work, research, ...run } = state as Partial<Run>;
  const said = [
    run.id,
    id,
    request?.goal,
    run.status,
    verdict?.status,
    verdict?.verified,
    work?.tree,
    research?.pinned?.base ?? null,
    run.acceptedBy,
    run.attempt,
    run.rejectedBy ?? null,
    research?.pinned?.folder ?? run.folder ?? null,
    research?.pinned?.baseSource ?? null,
    run.acceptedBy ? (verdict?.carried?.seenTree ?? work?.tree) : null,
  ];
  const sealed = [
    runId,
    runId,
    seal.goal,
    seal.status,
    seal.status,
    seal.verified,
    seal.tree,
    seal.base,
    seal.acceptedBy,
    seal.attempt,
    seal.rejectedBy ?? null,
    seal.folder ?? null,
    seal.baseSource ?? null,
    seal.acceptedBy ? (seal.acceptedTree ?? seal.tree) : null,
  ];
  if (said.some((value, at) => value !== sealed[at]))
    throw new Problem("invalid", "Its state disagrees with its signed seal.");
  if (!mayUseCheckout(caller, run.checkout ?? ""))
    throw new Problem("forbidden", `This token may not use checkout ${run.checkout}.`);
  const sentBy = caller.kind === "admin" ? run.sentBy : caller.id;
  const copy = { ...(state as unknown as Run), workspace, task: null, cleanup: null, copiedBy: caller.id, sentBy };
  unwrap(await runObject(env, workspace, runId).adopt(copy, receipts.receipts));
}

/** The arguments of `waybill loops` that set a loop or a layer. */
function commandFor({ kind, name, threshold, floors = {}, blockOn, independent }: z.infer<typeof NewTerm>): string {
  if (kind === "layer") return `add-layer ${name}`;
  const options = [
    `--threshold ${threshold ?? "none"}`,
    ...Object.entries(floors).map((floor) => `--floor ${floor.join("=")}`),
    blockOn && `--block-on ${blockOn}`,
    independent && "--independent",
  ];
  return ["add", name, ...options.filter(Boolean)].join(" ");
}

/** Adds a loop or a layer that the workspace has not set, as `waybill loops add` would. Returns why not, if not. */
async function takeTerm(actor: Actor, id: string, row: Row): Promise<string | null> {
  const term = parse(
    NewTerm,
    { ...row, floors: row.floors ?? {}, independent: row.independent ?? false, blockOn: row.blockOn ?? null },
    "term",
  );
  const { loops, layers } = await termsOf(actor);
  const { kind, ...settings } = term;
  if (kind === "loop" ? loops.some((loop) => isDeepStrictEqual(loop, settings)) : layers.includes(term.name))
    return null;
  const command = commandFor(term);
  if (actor.caller.kind !== "admin")
    return `That is the team's setting. An admin there can \`waybill loops ${command}\`.`;
  if ((await rowTypeOf("term")?.read(actor, [id]))?.length)
    return `It is set here already. To change it, \`waybill loops ${command}\`.`;
  await addTerm(actor, term);
  return null;
}

export interface Delivery {
  records: SyncRecord[];
  /** Whether they are from a file, which may be older than what is here. */
  isRestore?: boolean;
  backupSecret?: string;
}

/** Takes every record that is sound and that the caller may write, and names the others. Safe to repeat. */
export async function takeRecords(
  env: Env,
  actor: Actor,
  catalog: Catalog,
  { records, isRestore, backupSecret }: Delivery,
): Promise<SyncResult> {
  const { db, workspace, caller } = actor;
  const trusted = publicKeysIn(await enrolledKeysOf(actor, caller.name));
  if (trusted.length === 0) {
    const how = `On the sender: waybill keys > sender.pem. Then, as an admin here: waybill keys enroll sender.pem --grant ${caller.name}`;
    throw new Problem("forbidden", `No key is enrolled for ${caller.name}. ${how}`);
  }
  const limit = limitsOf(env, actor, catalog, trusted);
  const [refused, leftOut]: [Remark[], Remark[]] = [[], []];
  const writes: BatchItem<"sqlite">[] = [];
  const [calls, usage]: [CallRow[], UsageRow[]] = [[], []];

  async function take(record: SyncRecord): Promise<unknown> {
    const { type, id, data } = record;
    const leaveOut = (reason: string | null) => reason && leftOut.push({ type, id, reason });
    if (type === "run") {
      await requirePermit(actor, catalog, "run_self_directed_delivery_loop", fields(fields(data).state).request);
      return takeRun(env, actor, record, trusted);
    }
    if (type === "output")
      return unwrap(await runObject(env, workspace, id).adoptOutput(caller.id, parse(z.array(Chunk), data, type)));
    if (isBackupType(type)) return writes.push(...(await restoreRecord({ ...actor, env, backupSecret }, type, record)));
    const rows = rowTypeOf(type);
    if (!rows) throw new Problem("invalid", "This server does not know that type of record. Upgrade it.");
    const given = rows.check(record);
    if (type === "term") return leaveOut(await takeTerm(actor, id, given));
    const row = caller.kind === "admin" ? given : await limit(type, given, leaveOut);
    if (type === "call") return calls.push(row as CallRow);
    if (type === "usage") return usage.push(row as UsageRow);
    // An outcome has no time by which to tell the newer of two.
    return writes.push(...rows.write(actor, maskInput(row), { onlyAdd: isRestore && type === "outcome" }));
  }

  for (const record of records) {
    await take(record).catch((error) => {
      if (!(error instanceof Problem)) throw error;
      refused.push({ type: record.type, id: record.id, reason: error.message });
    });
  }
  await storeCalls(actor, calls);
  await storeUsage(actor, usage);
  const [first, ...rest] = writes;
  if (first) await db.batch([first, ...rest]);
  cacheOf(actor).clear();
  return { taken: records.length - refused.length, refused, leftOut };
}
