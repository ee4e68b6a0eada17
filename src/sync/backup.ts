import { and, eq, max, or, sql } from "drizzle-orm";
import type { BatchItem } from "drizzle-orm/batch";
import { z } from "zod";
import { type Actor, commitWithAudit } from "../auth/audit.ts";
import { forgetCallers, isNameTaken, signOutEverywhere } from "../auth/grants.ts";
import { auditLog, grants, signingKeys } from "../auth/tables.ts";
import { expiredCalls, priceTables } from "../calls/tables.ts";
import { servers } from "../gateway/tables.ts";
import { COUNTERS } from "../patterns/count.ts";
import { patternCounts } from "../patterns/tables.ts";
import { decrypt, encrypt } from "../platform/crypto.ts";
import { Problem } from "../platform/errors.ts";
import { slug } from "../platform/limits.ts";
import { fields, jsonIn } from "../platform/loose-json.ts";
import { checkDestination } from "../platform/worker/destinations.ts";
import type { Env } from "../platform/worker/env.ts";
import { policies } from "../policy/tables.ts";
import { STDIO } from "../protocol/gateway.ts";
import { parsePolicy } from "../protocol/policy/parse.ts";
import { PriceTable } from "../protocol/prices.ts";
import { FixedFinding } from "../protocol/reports/advice.ts";
import { type BackupType, RECORDS_PER_REQUEST, SETTING_TYPES, type SyncRecord } from "../protocol/sync.ts";
import { fixedFindings } from "../reports/tables.ts";
import { clearedTrees } from "../runs/tables.ts";
import { webhooks } from "../webhooks/tables.ts";
import { incoming, type Row, type RowType, rowType } from "./row-type.ts";
import { enrolledKeys } from "./tables.ts";

/** What a whole backup holds besides the records that sync sends. Restoring it writes what is missing or newer. */

/** A policy or a server's list of tools may be large. */
const SETTINGS_PER_PAGE = 20;

const names = z.array(z.string()).nullable();

const TYPES: Record<BackupType, RowType> = {
  grant: rowType(grants, {
    id: sql`name`,
    schemas: { name: slug, checkouts: names, servers: names, policies: z.record(z.string(), z.string()) },
    merge: { key: [grants.name], set: incoming("tokenHash", "policies", "expiresAt", "updatedAt", "revokedAt") },
  }),
  policy: rowType(policies, { id: sql`name || '@' || version`, schemas: { name: slug, source: z.string() } }),
  server: rowType(servers, {
    id: sql`name`,
    schemas: { name: slug, tools: z.array(z.looseObject({ name: z.string() })) },
    merge: {
      key: [servers.name],
      set: incoming("origin", "encryptedAccess", "encryptedOAuth", "signedInAt", "timeoutMs", "tools", "updatedAt"),
    },
  }),
  webhook: rowType(webhooks),
  signing_key: rowType(signingKeys, { id: sql`generation` }),
  enrolled_key: rowType(enrolledKeys, { id: sql`grantName` }),
  audit: rowType(auditLog, { local: ["id"] }),
  cleared_tree: rowType(clearedTrees, { id: sql`runId`, schemas: { acceptance: z.looseObject({}).nullable() } }),
  expired_call: rowType(expiredCalls, { id: sql`key` }),
  prices: rowType(priceTables, {
    id: sql`updatedAt`,
    schemas: { prices: PriceTable.nullable() },
    merge: { key: [], set: incoming("prices", "updatedAt"), when: sql`excluded.updatedAt > updatedAt` },
  }),
  fixed_finding: rowType(fixedFindings, { id: sql`id || filter`, schemas: { finding: FixedFinding } }),
  // The calls that were retained have been counted again by now. A higher count also holds those that had expired.
  count: rowType(patternCounts, {
    id: sql`key`,
    schemas: {
      ms: z.number().min(-1e18).max(1e18),
      excused: z.number().default(0),
      examples: z.string().refine((text) => Array.isArray(jsonIn(text))),
    },
    merge: {
      key: [patternCounts.key],
      set: incoming(...COUNTERS, "sessions", "goodSessions", "badSessions", "examples"),
      when: sql`excluded.occurrences > occurrences`,
    },
  }),
};

export const isBackupType = (type: string): type is BackupType => Object.hasOwn(TYPES, type);

/** The next records of one type, and where to go on. That is null at the end. */
export async function readBackup(actor: Actor, type: BackupType, after: number) {
  const limit = SETTING_TYPES.some((setting) => setting === type) ? SETTINGS_PER_PAGE : RECORDS_PER_REQUEST;
  const rows = await TYPES[type].page(actor, after, limit);
  const records = rows.map(({ id, data }): SyncRecord => ({ type, id, data }));
  return { records, after: rows[limit - 1]?.rowid ?? null };
}

export type Restorer = Actor & { env: Env; backupSecret?: string };

/** A backup's secret in the clear. */
function opened({ env, backupSecret }: Restorer, encrypted: unknown): string {
  try {
    return decrypt(backupSecret ?? env.WAYBILL_SECRET, String(encrypted));
  } catch {
    const advice = "Set WAYBILL_BACKUP_SECRET to the secret of the instance that made the backup, and restore again.";
    throw new Problem("invalid", `It is encrypted under another secret. ${advice}`);
  }
}

/** A row with its secrets encrypted for this instance. */
const reencrypted = (restorer: Restorer, row: Row): Row =>
  Object.fromEntries(
    Object.entries(row).map(([name, value]) => [
      name,
      name.startsWith("encrypted") && value !== null
        ? encrypt(restorer.env.WAYBILL_SECRET, opened(restorer, value))
        : value,
    ]),
  );

const isNewer = (row: Row, stored: Row) => Number(row.updatedAt ?? 0) > Number(stored.updatedAt ?? 0);

/** For each type of setting: the row to write, or null if what is here is as new. */
const TO_WRITE: Record<(typeof SETTING_TYPES)[number], (restorer: Restorer, row: Row) => Promise<Row | null>> = {
  async grant(restorer, row) {
    const { db, workspace } = restorer;
    const { id, name, tokenHash, revokedAt } = row as typeof grants.$inferSelect;
    const [same] = await db
      .select()
      .from(grants)
      .where(or(eq(grants.id, id), eq(grants.tokenHash, tokenHash)));
    if (same && same.workspace !== workspace) throw new Problem("conflict", "That grant is in another workspace here.");
    if (same) {
      const isRevokedSince = same.id === id && revokedAt && !same.revokedAt;
      if (same.id !== id || !(isRevokedSince || isNewer(row, same))) return null;
      const newer = isNewer(row, same) ? row : same;
      await Promise.all(signOutEverywhere(db, eq(grants.id, id)));
      return { ...newer, name: same.name, revokedAt: same.revokedAt ?? revokedAt };
    }
    // A new instance has an owner and local tokens of its own, which go on working.
    return (await isNameTaken(restorer, name))
      ? { ...row, name: `${name.slice(0, 50)}-restored-${id.slice(-4)}` }
      : row;
  },
  async policy(restorer, row) {
    const [same] = await TYPES.policy.read(restorer, [`${row.name}@${row.version}`]);
    if (same && same.data.source !== row.source)
      throw new Problem("conflict", "This workspace has another text as that version. Apply the one that you want.");
    parsePolicy(String(row.source));
    return same ? null : row;
  },
  async server(restorer, row) {
    const [same] = await TYPES.server.read(restorer, [String(row.name)]);
    if (same && !isNewer(row, same.data)) return null;
    const url = String(fields(jsonIn(opened(restorer, row.encryptedAccess))).url);
    if (url !== STDIO) checkDestination(restorer.env, url);
    return row;
  },
  async webhook(restorer, row) {
    if ((await TYPES.webhook.read(restorer, [String(row.id)])).length > 0) return null;
    checkDestination(restorer.env, opened(restorer, row.encryptedUrl));
    return row;
  },
  // It becomes the newest key, so that merge gates which trust the old instance's keys go on admitting new runs.
  async signing_key({ db, workspace }, row) {
    const own = eq(signingKeys.workspace, workspace);
    if (await db.$count(signingKeys, and(own, eq(signingKeys.publicKey, String(row.publicKey))))) return null;
    const [newest] = await db
      .select({ generation: max(signingKeys.generation) })
      .from(signingKeys)
      .where(own);
    return { ...row, generation: (newest?.generation ?? 0) + 1 };
  },
};

function addAuditEntry({ db, workspace }: Actor, { at, actor, action, subject }: Row) {
  const entry = sql`${workspace}, ${at}, ${actor}, ${action}, ${subject}`;
  return db.insert(auditLog).select(sql`SELECT NULL, ${entry} WHERE NOT EXISTS
    (SELECT 1 FROM audit_log WHERE (workspace, at, actor, action, subject) = (${entry}))`);
}

/** Restores a setting, with an audit entry. For any other record, it gives the statements that do so. */
export async function restoreRecord(
  restorer: Restorer,
  type: BackupType,
  record: SyncRecord,
): Promise<BatchItem<"sqlite">[]> {
  if (restorer.caller.kind !== "admin") throw new Problem("forbidden", "Only an admin restores a backup.");
  const row = TYPES[type].check(record);
  if (type === "audit") return [addAuditEntry(restorer, row)];
  const setting = SETTING_TYPES.find((known) => known === type);
  if (!setting) return TYPES[type].write(restorer, row);
  const added = await TO_WRITE[setting](restorer, row);
  if (added)
    await commitWithAudit(
      restorer,
      `${type}.restore`,
      record.id,
      ...TYPES[type].write(restorer, reencrypted(restorer, added)),
    );
  forgetCallers();
  return [];
}
