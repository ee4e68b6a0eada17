/**
 * The part of a Durable Object's storage that its logic uses. Writes with no `await` between them commit together,
 * and nothing leaves the object before they have.
 */
export interface Store {
  get<Value>(key: string): Value | undefined;
  put(key: string, value: unknown): void;
  delete(key: string): void;
  list<Value>(options: { prefix: string }): Iterable<[string, Value]>;
}

/** Makes a storage key with a zero-padded number, so that keys list in numeric order. */
export const numbered = (prefix: string, number: number) => prefix + String(number).padStart(8, "0");

export const valuesOf = <Value>(store: Store, prefix: string): Value[] =>
  Array.from(store.list<Value>({ prefix }), ([, value]) => value);
