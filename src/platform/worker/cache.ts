import { perWorkspace } from "./database.ts";

/** How long another isolate may act on a revoked token or a replaced policy. */
const CACHE_MS = 5000;
const MOST_ENTRIES = 5000;

/** Keeps what every call needs from D1 for a few seconds. Absence and failure are never kept. */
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

  /** Makes a change take effect at once in this isolate. Loads still in flight write to the discarded map. */
  clear(): void {
    this.#entries = new Map();
  }
}

export const cacheOf = perWorkspace(() => new Cache());
