import { perWorkspace } from "./database.ts";

/** An entry's lifetime, and so how long another isolate may act on a revoked token or a replaced policy. */
const CACHE_MS = 5000;
const MOST_ENTRIES = 5000;

/** Caches for a few seconds the D1 reads that every call needs. Missing values and errors are never cached. */
export class Cache {
  #entries = new Map<string, { value: unknown; expires: number }>();

  async get<Value>(key: string, load: () => Promise<Value>): Promise<Value> {
    const entries = this.#entries;
    const now = Date.now();
    const entry = entries.get(key);
    if (entry && entry.expires > now) return entry.value as Value;
    const value = await load();
    if (entries.size >= MOST_ENTRIES) entries.clear();
    if (value !== undefined) entries.set(key, { value, expires: now + CACHE_MS });
    return value;
  }

  /** Empties the cache, so this isolate sees a change at once. Loads still in flight write to the discarded map. */
  clear(): void {
    this.#entries = new Map();
  }
}

export const cacheOf = perWorkspace(() => new Cache());
