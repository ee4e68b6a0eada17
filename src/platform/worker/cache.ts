/** How long another isolate may act on a revoked token or a replaced policy. */
const CACHE_MS = 5000;
const MOST_ENTRIES = 5000;

let entries = new Map<string, { value: unknown; expires: number }>();

/** Keeps what every call needs from D1 for a few seconds. Absence and failure are never kept. */
export async function cached<Value>(key: string, load: () => Promise<Value>): Promise<Value> {
  const current = entries;
  const now = Date.now();
  const entry = current.get(key);
  if (entry && entry.expires > now) return entry.value as Value;
  const value = await load();
  if (current.size >= MOST_ENTRIES) current.clear();
  if (value !== undefined) current.set(key, { value, expires: now + CACHE_MS });
  return value;
}

/** Makes a change take effect at once in this isolate. Loads still in flight write to the discarded map. */
export function forgetCached(): void {
  entries = new Map();
}
