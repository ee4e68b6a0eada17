import { z } from "zod";

/** What sync sends and an export holds. docs/sync.md describes it. */

export const EXPORT_FORMAT = "waybill-export/1";
export const RECORDS_PER_REQUEST = 2000;

export const Header = z.object({
  format: z.literal(EXPORT_FORMAT),
  workspace: z.string(),
  exportedAt: z.number(),
  publicKeys: z.string(),
});

export const SyncRecord = z.object({ type: z.string(), id: z.string(), data: z.unknown() });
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

export interface SyncResult {
  taken: number;
  refused: { type: string; id: string; reason: string }[];
}
