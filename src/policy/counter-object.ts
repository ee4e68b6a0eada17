import { DurableObject } from "cloudflare:workers";
import type { Env } from "../platform/worker/env.ts";
import type { ValueTest } from "../protocol/policy/model.ts";
import { compare } from "./conditions.ts";

export interface Meter {
  key: string;
  windowMs: number;
}

export interface Reservation {
  charges: (Meter & { amount: number })[];
  bounds: (Meter & ValueTest)[];
  /** The key of the tool's count of consecutive failures, which may have paused the tool. */
  streak: string | null;
}

/**
 * The result of a reservation. On success, `at` is its time, by which a refund finds its window. On refusal, `bound` is
 * the index of the limit that it broke, or `stuckUntil` is when the tool's pause ends.
 */
export type Reserved = { at: number } | { bound: number; retryAt: number | null } | { stuckUntil: number };

interface Entry {
  value: number;
  /** For a counter, the end of its window. */
  expires: number;
  stuckUntil?: number;
}

const DAY = 86_400_000;
const windowEnd = (time: number, windowMs: number) => (Math.floor(time / windowMs) + 1) * windowMs;
/** Sums of money such as 0.1 + 0.2 must not overshoot a limit by a rounding error. */
const add = (a: number, b: number) => Number((a + b).toPrecision(15));

/** The counters of one grant, or of one workspace. Each method is one transaction, so counts are exact. */
export class Counters extends DurableObject<Env> {
  readonly #store = this.ctx.storage.kv;

  #read(key: string, now: number): Entry | undefined {
    const entry = this.#store.get<Entry>(key);
    return entry && entry.expires > now ? entry : undefined;
  }

  /** Deletes expired entries, which past MCP sessions leave behind. Runs once a day, while already awake. */
  #sweep(now: number): void {
    if (this.#read("swept", now)) return;
    for (const [key, { expires }] of [...this.#store.list<Entry>()]) if (expires <= now) this.#store.delete(key);
    this.#store.put("swept", { value: 0, expires: now + DAY });
  }

  reserve({ charges, bounds, streak }: Reservation): Reserved {
    const now = Date.now();
    this.#sweep(now);
    const stuckUntil = (streak && this.#read(streak, now)?.stuckUntil) || 0;
    if (stuckUntil > now) return { stuckUntil };
    const amountOf = (key: string) => charges.find((charge) => charge.key === key)?.amount ?? 0;
    const after = (key: string) => add(this.#read(key, now)?.value ?? 0, amountOf(key));
    for (const [at, bound] of bounds.entries()) {
      if (compare(after(bound.key), bound)) continue;
      return { bound: at, retryAt: compare(amountOf(bound.key), bound) ? windowEnd(now, bound.windowMs) : null };
    }
    const entries = charges.map(
      ({ key, windowMs }) => [key, { value: after(key), expires: windowEnd(now, windowMs) }] as const,
    );
    for (const [key, entry] of entries) this.#store.put(key, entry);
    return { at: now };
  }

  claim(key: string): boolean {
    const now = Date.now();
    if (this.#read(key, now)) return false;
    this.#store.put(key, { value: 1, expires: now + DAY });
    return true;
  }

  refund(charges: Reservation["charges"], at: number): void {
    for (const { key, windowMs, amount } of charges) {
      const entry = this.#store.get<Entry>(key);
      if (entry?.expires === windowEnd(at, windowMs))
        this.#store.put(key, { ...entry, value: Math.max(0, add(entry.value, -amount)) });
    }
  }

  /**
   * Counts a tool's consecutive failures, and pauses it once they reach `failures`. After a pause it gets one more try:
   * a further failure pauses it again, and a success clears the count.
   */
  noteResult(
    streak: string,
    { failed, failures, pauseMs }: { failed: boolean; failures: number; pauseMs: number },
  ): void {
    const now = Date.now();
    const value = (this.#read(streak, now)?.value ?? 0) + 1;
    if (failed)
      this.#store.put(streak, {
        value,
        expires: now + pauseMs + DAY,
        stuckUntil: value >= failures ? now + pauseMs : 0,
      });
    else if (value > 1) this.#store.delete(streak);
  }
}
