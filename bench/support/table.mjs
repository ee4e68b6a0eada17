import { availableParallelism, cpus, loadavg, totalmem } from "node:os";
import { median, p99 } from "./measure.mjs";

/**
 * A row is `{ name, value, unit, ratio, of, target }`, where `of` says what `ratio` compares with.
 * A target judges the ratio if the row has one, and otherwise the value. What was not measured is null.
 */

export const atMost = (bound) => ({ words: "at most", bound, holds: (figure) => figure <= bound });
export const atLeast = (bound) => ({ words: "at least", bound, holds: (figure) => figure >= bound });
export const under = (bound) => ({ words: "under", bound, holds: (figure) => figure < bound });

/** Null unless both were measured. */
export const ratioOf = (value, other) => (value === null || other === null ? null : value / other);

export const figure = (number) =>
  Number.isFinite(number)
    ? number.toLocaleString("en-US", number >= 100 ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: 3 })
    : "null";

/** A row for the median and one for the p99 of `samples`, each compared with the same of `other.samples`. */
export const latencyRows = (name, samples, other, target) =>
  Object.entries({ median, p99 }).map(([statistic, of]) => ({
    name: `${name}, ${statistic}`,
    value: of(samples),
    unit: "ms",
    ...(other && { ratio: of(samples) / of(other.samples), of: other.name, target }),
  }));

export function isMissed(row) {
  const judged = "ratio" in row ? row.ratio : row.value;
  return Boolean(row.target) && !(Number.isFinite(judged) && row.target.holds(judged));
}

function cells(row) {
  const { name, value, unit, ratio, of, target } = row;
  const compared = "ratio" in row;
  return [
    name,
    `${figure(value)} ${unit}`,
    compared ? `${figure(ratio)}× ${of}` : "",
    target ? `${target.words} ${figure(target.bound)}${compared ? "×" : ` ${unit}`}` : "",
    target ? (isMissed(row) ? "**missed**" : "met") : "",
  ];
}

export function render({ title, rows, notes = [] }) {
  const lines = [
    ["Measure", "Figure", "Ratio", "Target", "Result"],
    ["---", "--:", "---", "---", "---"],
    ...rows.map(cells),
  ];
  const table = lines.map((line) => `| ${line.join(" | ")} |`).join("\n");
  return [`## ${title}`, table, notes.map((note) => `- ${note}`).join("\n")].filter(Boolean).join("\n\n");
}

export const hardware = () =>
  `${cpus()[0].model}, ${availableParallelism()} cores, ${figure(totalmem() / 2 ** 30)} GiB, ` +
  `${process.platform} ${process.arch}, Node ${process.versions.node}. Load average at the start: ${figure(loadavg()[0])}.`;
