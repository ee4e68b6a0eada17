import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";

/** The lines that no test ran, from the coverage reports of Go and of tools that write LCOV. */

/** Matches tests that start another process. Coverage does not follow them there, so it cannot be trusted. */
export const STARTS_PROCESSES =
  /\b(subprocess|multiprocessing|pexpect|os\.system|pytester|child_process|worker_threads|execa|tinyexec|cross-spawn|os\/exec)\b/;

type Count = [file: string, line: number, count: number];

function lcovCounts(text: string): Count[] {
  return text.split(/^SF:/m).flatMap((record) => {
    const file = record.slice(0, record.indexOf("\n")).trim();
    return Array.from(
      record.matchAll(/^DA:(\d+),(\d+)/gm),
      ([, line, count]): Count => [file, Number(line), Number(count)],
    );
  });
}

const goCounts = (text: string): Count[] =>
  Array.from(text.matchAll(/^(.+):(\d+)\.\d+,(\d+)\.\d+ \d+ (\d+)$/gm)).flatMap(([, file = "", from, to, count]) =>
    Array.from({ length: Number(to) - Number(from) + 1 }, (_, at): Count => [file, Number(from) + at, Number(count)]),
  );

/** The `places` that the coverage reports in `folder` show as never run. Paths match if one ends with the other. */
export function neverRun<Place extends { path: string; line: number }>(folder: string, places: Place[]): Place[] {
  const reports = existsSync(folder) ? readdirSync(folder, { recursive: true, encoding: "utf8" }) : [];
  const counts = reports.flatMap((name) => {
    const read = name.endsWith("lcov.info") ? lcovCounts : name.endsWith("go.cover") ? goCounts : undefined;
    return read?.(readFileSync(join(folder, name), "utf8")) ?? [];
  });
  const isSame = (a: string, b: string) => `/${a}`.endsWith(`/${b}`) || `/${b}`.endsWith(`/${a}`);
  return places.filter(({ path, line }) => {
    const own = counts.filter(([file, at]) => at === line && isSame(file, path));
    return own.length > 0 && own.every(([, , count]) => count === 0);
  });
}
