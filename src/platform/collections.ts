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

/** The values of `all` that `others` does not match, one for one. */
export function subtract<Value>(all: Value[], others: Value[], keyOf: (value: Value) => string): Value[] {
  const left = groupBy(others, keyOf);
  return all.filter((value) => left.get(keyOf(value))?.pop() === undefined);
}
