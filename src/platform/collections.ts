export function groupBy<Value>(values: Iterable<Value>, keyOf: (value: Value) => string): Map<string, Value[]> {
  const groups = new Map<string, Value[]>();
  for (const value of values) {
    const key = keyOf(value);
    const group = groups.get(key) ?? [];
    groups.set(key, group);
    group.push(value);
  }
  return groups;
}

/** Multiset difference: each value of `others` removes one value with the same key from `all`. */
export function subtract<Value>(all: Value[], others: Value[], keyOf: (value: Value) => string): Value[] {
  const left = groupBy(others, keyOf);
  return all.filter((value) => left.get(keyOf(value))?.pop() === undefined);
}

/** Memoizes a function of one object, by the object's identity. */
export function memoized<Key extends object, Value>(compute: (key: Key) => Value): (key: Key) => Value {
  const known = new WeakMap<Key, Value>();
  return (key) => {
    if (!known.has(key)) known.set(key, compute(key));
    return known.get(key) as Value;
  };
}
