import { Problem } from "../errors.ts";

let second = 0;
const counts = new Map<string, number>();

/** Throws if `who` exceeds the rate in this isolate alone. It only stops runaway loops; policies set exact limits. */
export function checkRate(who: string, perSecond: number): void {
  const now = Math.floor(Date.now() / 1000);
  if (now !== second) counts.clear();
  second = now;
  const count = (counts.get(who) ?? 0) + 1;
  counts.set(who, count);
  if (count > perSecond)
    throw new Problem("rate_limited", `Over the limit of ${perSecond} requests a second. Slow down, then retry.`);
}
