// An independent count of sequences, straight from the contract's words. It shares no code with the miner.

/** `sessions` is a list of lists of `{ toolName, resultStatus }`, each in order. */
export function bruteForce(sessions, length) {
  const found = new Map();
  sessions.forEach((calls, session) => {
    for (let start = 0; start + length <= calls.length; start++) {
      const window = calls.slice(start, start + length);
      const name = window.map(({ toolName }) => toolName).join(" ");
      const entry = found.get(name) ?? { occurrences: 0, successes: 0, errors: 0, sessions: new Set() };
      entry.occurrences++;
      if (window.every(({ resultStatus }) => resultStatus === "success")) entry.successes++;
      if (window.at(-1).resultStatus === "error") entry.errors++;
      entry.sessions.add(session);
      found.set(name, entry);
    }
  });
  return Object.fromEntries([...found].map(([name, entry]) => [name, { ...entry, sessions: entry.sessions.size }]));
}
