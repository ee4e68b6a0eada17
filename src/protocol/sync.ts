import { z } from "zod";
import { mac } from "../platform/crypto.ts";

/** What sync sends and an export holds. docs/sync.md describes it. */

export const EXPORT_FORMAT = "waybill-export/1";
export const RECORDS_PER_REQUEST = 2000;
/** The most records that may be asked for by name at once. Any may be a run, which is large. */
export const NAMES_PER_REQUEST = 20;

export const Header = z.object({
  format: z.literal(EXPORT_FORMAT),
  workspace: z.string(),
  exportedAt: z.number(),
  publicKeys: z.string(),
  /** In a whole backup: identifies the secret under which its own secrets are encrypted. */
  secretId: z.string().optional(),
});

export const secretIdOf = (secret: string) => mac(secret, "secret id").slice(0, 16);

/** What a whole backup adds, before the other records and after them. */
export const SETTING_TYPES = ["grant", "policy", "server", "webhook", "signing_key"] as const;
export const HISTORY_TYPES = [
  "enrolled_key",
  "audit",
  "cleared_tree",
  "expired_call",
  "count",
  "prices",
  "fixed_finding",
] as const;
export type BackupType = (typeof SETTING_TYPES | typeof HISTORY_TYPES)[number];

export const RecordName = z.object({ type: z.string(), id: z.string() });
export type RecordName = z.infer<typeof RecordName>;

export const SyncRecord = RecordName.extend({ data: z.unknown() });
export type SyncRecord = z.infer<typeof SyncRecord>;

/** Sync's read position in the list of changes and in the call log. */
export const SyncCursor = z.object({
  changes: z.coerce.number().int().default(0),
  calls: z.coerce.number().int().default(0),
});
export type SyncCursor = z.infer<typeof SyncCursor>;

export interface SyncPage {
  records: SyncRecord[];
  cursor: SyncCursor;
  more: boolean;
}

export type Remark = RecordName & { reason: string };

export interface SyncResult {
  taken: number;
  /** The records that were not taken, and may be once their cause is mended. */
  refused: Remark[];
  /** The changes that only an admin may make, and that there is no use in sending again. Absent before 0.3.0. */
  leftOut?: Remark[];
}
