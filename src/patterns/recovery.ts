import type { Scope } from "../platform/worker/database.ts";
import type { NextSteps } from "../protocol/reports/findings.ts";
import { storedRecoveries } from "./counts.ts";
import { waysOut } from "./findings.ts";
import { isTelling, signatureOf } from "./signature.ts";

const LEAST_SUCCESSES = 5;

/** The way out of a tool's error that has worked at least five times, and in most tries. Null if none has. */
export async function provenRecovery(
  scope: Scope,
  tool: string,
  error: string,
): Promise<(NextSteps & { signature: string }) | null> {
  const signature = signatureOf(error);
  if (!isTelling(signature)) return null;
  const recoveries = (await storedRecoveries(scope, tool, signature)).of("recovery");
  const [best] = waysOut(
    recoveries.filter(({ successes, occurrences }) => successes >= LEAST_SUCCESSES && 2 * successes > occurrences),
  );
  return best ? { ...best, signature } : null;
}
