import { eq } from "drizzle-orm";
import { type Actor, commitWithAudit } from "../auth/audit.ts";
import type { Scope } from "../platform/worker/database.ts";
import { BUILT_IN_PRICES, type PriceTable } from "../protocol/prices.ts";
import { priceTables } from "./tables.ts";

export async function pricesOf({ db, workspace }: Scope): Promise<PriceTable> {
  const own = await db.select().from(priceTables).where(eq(priceTables.workspace, workspace)).get();
  return own?.prices ?? BUILT_IN_PRICES;
}

/** Replaces the workspace's price table or, with null, goes back to the built-in one. */
export async function setPrices(actor: Actor, prices: PriceTable | null): Promise<void> {
  const set = { prices, updatedAt: Date.now() };
  const upsert = actor.db
    .insert(priceTables)
    .values({ workspace: actor.workspace, ...set })
    .onConflictDoUpdate({ target: priceTables.workspace, set });
  await commitWithAudit(actor, "prices.set", prices?.date ?? "built-in", upsert);
}
