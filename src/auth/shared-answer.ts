import { eq, lte } from "drizzle-orm";
import { decrypt, encrypt, sha256 } from "../platform/crypto.ts";
import { Problem } from "../platform/errors.ts";
import { globalDatabase } from "../platform/worker/database.ts";
import type { Env } from "../platform/worker/env.ts";
import { oauthRefreshes } from "./tables.ts";

const SHARED_FOR_MS = 30_000;

/** Does a request's work once: the same request within half a minute gets the same answer. Null is not shared. */
export async function sharedAnswer<Answer extends string | null>(
  env: Env,
  request: string,
  work: () => Promise<Answer>,
): Promise<Answer | string> {
  const db = globalDatabase(env);
  const requestHash = sha256(request);
  const own = eq(oauthRefreshes.requestHash, requestHash);
  for (let tries = 0; tries < 150; tries++) {
    const now = Date.now();
    const [, claimed, [row]] = await db.batch([
      db.delete(oauthRefreshes).where(lte(oauthRefreshes.expiresAt, now)),
      db
        .insert(oauthRefreshes)
        .values({ requestHash, expiresAt: now + SHARED_FOR_MS })
        .onConflictDoNothing()
        .returning(),
      db.select().from(oauthRefreshes).where(own),
    ]);
    if (row?.encryptedAnswer) return decrypt(env.WAYBILL_SECRET, row.encryptedAnswer);
    if (claimed.length === 0) {
      await scheduler.wait(100);
      continue;
    }
    let answer: Answer | undefined;
    try {
      answer = await work();
      return answer;
    } finally {
      if (answer)
        await db
          .update(oauthRefreshes)
          .set({ encryptedAnswer: encrypt(env.WAYBILL_SECRET, answer) })
          .where(own);
      else await db.delete(oauthRefreshes).where(own);
    }
  }
  throw new Problem("unavailable", "The same request is already under way. Try again shortly.");
}
