import { generateKeyPairSync } from "node:crypto";
import { desc, eq } from "drizzle-orm";
import { encrypt } from "../platform/crypto.ts";
import { cacheOf } from "../platform/worker/cache.ts";
import type { Scope } from "../platform/worker/database.ts";
import type { Env } from "../platform/worker/env.ts";
import { type Actor, commitWithAudit } from "./audit.ts";
import { signingKeys } from "./tables.ts";

function insertKey(env: Env, { db, workspace }: Scope, generation: number) {
  const { publicKey, privateKey } = generateKeyPairSync("ed25519", {
    publicKeyEncoding: { type: "spki", format: "pem" },
    privateKeyEncoding: { type: "pkcs8", format: "pem" },
  });
  const encryptedKey = encrypt(env.WAYBILL_SECRET, privateKey);
  return db
    .insert(signingKeys)
    .values({ workspace, generation, publicKey, encryptedKey, createdAt: Date.now() })
    .onConflictDoNothing();
}

/** The workspace's signing keys, newest first. The first is made when first needed. */
export function signingKeysOf(env: Env, scope: Scope) {
  const { db, workspace } = scope;
  const read = () =>
    db.select().from(signingKeys).where(eq(signingKeys.workspace, workspace)).orderBy(desc(signingKeys.generation));
  return cacheOf(scope).get("keys", async () => {
    let keys = await read();
    if (keys.length === 0) [, keys] = await db.batch([insertKey(env, scope, 1), read()]);
    return keys as [(typeof keys)[number], ...typeof keys];
  });
}

/** The newest private key, still encrypted. A run stores it in that form, so that it can sign while D1 is down. */
export const currentSigningKey = async (env: Env, scope: Scope) => (await signingKeysOf(env, scope))[0].encryptedKey;

/** Adds a signing key for new runs to use. The old public keys stay listed, so that old receipts still verify. */
export async function rotateSigningKey(env: Env, actor: Actor): Promise<{ generation: number }> {
  const generation = (await signingKeysOf(env, actor))[0].generation + 1;
  await commitWithAudit(actor, "key.rotate", `generation ${generation}`, insertKey(env, actor, generation));
  return { generation };
}
