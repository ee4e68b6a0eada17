import { InvalidArgumentError } from "commander";

/** Parsers for options that take a time: a date, or a span such as 7d from now. */

const UNITS: Record<string, number> = { s: 1000, h: 3_600_000, d: 86_400_000, w: 604_800_000 };

const timeFromNow = (direction: 1 | -1) => (text: string) => {
  const [, amount, unit = ""] = /^(\d{1,5}) ?([shdw])$/i.exec(text) ?? [];
  if (amount) return Math.max(0, Date.now() + direction * Number(amount) * (UNITS[unit.toLowerCase()] as number));
  const time = /^\d{4}-\d\d-\d\d(T.+(Z|[+-]\d\d:\d\d))?$/i.test(text) ? Date.parse(text) : Number.NaN;
  // `Date` takes February 30 for a day in March.
  if (Number.isNaN(time) || new Date(text.slice(0, 10)).toISOString().slice(0, 10) !== text.slice(0, 10))
    throw new InvalidArgumentError("Write it as 2026-03-31 (UTC), 2026-03-31T09:00Z, or a span such as 12h, 7d or 4w.");
  return time;
};

export const timeAgo = timeFromNow(-1);
export const timeAhead = timeFromNow(1);
