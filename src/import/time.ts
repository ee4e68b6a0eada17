import { Problem } from "../platform/errors.ts";
import { clip } from "../platform/text.ts";

const ISO =
  /^(\d{4})[-/](\d\d)[-/](\d\d)(?:[T ](\d\d:\d\d(?::\d\d(?:[.,]\d+)?)?) ?(Z|UTC|GMT|[+-]\d\d(?::?\d\d)?)?)?$/i;
const WITH_MONTH_NAME = /\b(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)/i;
const ZONE = /\d:\d\d.*(Z|UTC|GMT|[+-]\d\d:?\d\d)( \(.*\))?$/i;

/** Parses epoch seconds, epoch milliseconds or a date with a zone into milliseconds. Throws on an ambiguous time. */
export function parseTime(text: string): number {
  const refuse = (cause: string) =>
    new Problem(
      "invalid",
      `timestamp "${clip(text, 40)}" ${cause}. Write it as 2026-01-31T09:30:00Z or as epoch milliseconds`,
    );
  const number = Number(text);
  if (!Number.isNaN(number)) {
    if (number < 1e8 || number >= 1e14) throw refuse("is neither epoch seconds nor epoch milliseconds");
    return Math.round(number < 1e11 ? number * 1000 : number);
  }
  let time = Number.NaN;
  const iso = ISO.exec(text);
  if (iso) {
    const [, year, month, day, clock, zone] = iso;
    if (!clock || !zone) throw refuse("has no time zone");
    const offset = /\d/.test(zone) ? zone.replace(":", "").padEnd(5, "0") : "Z";
    const exists = new Date(`${year}-${month}-${day}`).getUTCDate() === Number(day);
    if (exists) time = Date.parse(`${year}-${month}-${day}T${clock.replace(",", ".")}${offset}`);
  } else if (/^\d\d?[-/.]\d\d?[-/.]\d/.test(text)) {
    throw refuse("does not say which is the day and which the month");
  } else if (WITH_MONTH_NAME.test(text)) {
    if (!ZONE.test(text)) throw refuse("has no time zone");
    time = Date.parse(text);
  }
  if (!(time >= 0)) throw refuse("is not a date");
  return time;
}
