import { logReader } from "../../src/import/log-reader.ts";

export const jsonl = (records) => records.map((record) => `${JSON.stringify(record)}\n`).join("");
export const long = (name) => `toolu_${name.padEnd(24, "0")}`;
export const T0 = Date.UTC(2026, 0, 31, 9, 30);
export const at = (seconds) => new Date(T0 + seconds * 1000).toISOString();
export const pick = (calls, ...keys) => calls.map((call) => keys.map((key) => call[key]));

export function read(content, file) {
  const found = { calls: [], outcomes: [], usage: [], skipped: [] };
  const reader = logReader(
    {
      call: (call) => found.calls.push(call),
      outcome: (outcome) => found.outcomes.push(outcome),
      usage: (used) => found.usage.push(used),
    },
    (line, reason) => found.skipped.push(`${line}: ${reason}`),
    file,
  );
  reader.write(typeof content === "string" ? content : jsonl(content));
  reader.end();
  return found;
}
