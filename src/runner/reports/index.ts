import { readFile, realpath, stat } from "node:fs/promises";
import { join } from "node:path";
import { stripVTControlCharacters } from "node:util";
import { messageOf } from "../../platform/errors.ts";
import { replaceSecrets } from "../../platform/secrets.ts";
import { some } from "../../platform/text.ts";
import type { Check, Config, ReportFormatName } from "../../protocol/config.ts";
import { stepsOf } from "../toolchains/shell.ts";
import { cargo } from "./cargo.ts";
import type { TestCase } from "./cases.ts";
import { fileMatcher, findReports, makeReportFolder, packageOf, type ReportMarks } from "./files.ts";
import { MESSAGE_LENGTH, type ReportFormat } from "./format.ts";
import { go } from "./go.ts";
import { jest } from "./jest.ts";
import { junit } from "./junit.ts";
import { SEPARATOR, stableName } from "./names.ts";

/** A format may have cut a message inside a secret, so its last characters are read and not kept. */
const CUT_MARGIN = 100;

export type { ReportMarks };

const FORMATS: Record<ReportFormatName, ReportFormat> = { junit, jest, go, cargo };
const MOST_MEGABYTES = 64;

/** Where a check's per-test results are: as declared, or in the output of a lone command known to print them. */
export function reportOf(check: Check): { format: ReportFormatName; path?: string } | null {
  if (check.junit) return { format: "junit", path: check.junit };
  if (check.report) return check.report;
  const [step, ...others] = stepsOf(check.command) ?? [];
  if (!step || step.redirected || others.length > 0) return null;
  const format = (Object.keys(FORMATS) as ReportFormatName[]).find((name) => FORMATS[name].printedBy?.(step.words));
  return format ? { format } : null;
}

/** Whether the report is the command's output, with stdout and stderr in the order they were written. */
export function readsOutput(check: Check): boolean {
  const report = reportOf(check);
  return report !== null && report.path === undefined;
}

/** Matches the paths at which the checks write their reports. */
export function reportMatcher(config: Pick<Config, "checks">): (path: string) => boolean {
  const matchers = config.checks.flatMap((check) => reportOf(check)?.path ?? []).map(fileMatcher);
  return (path) => matchers.some((matches) => matches(path));
}

/** Records the matching files before a check runs, so that only those that it writes are read. */
export async function markReports(dir: string, check: Check): Promise<ReportMarks> {
  const pattern = reportOf(check)?.path;
  if (!pattern) return {};
  await makeReportFolder(dir, pattern);
  return Object.fromEntries((await findReports(dir, pattern)).map(({ path, mark }) => [path, mark]));
}

export interface ReadReport {
  report: "none" | "fresh" | "missing" | "unreadable";
  /** Why the report is missing or unreadable. Like `incomplete`, it is a clause for a message. */
  reportProblem?: string;
  cases: TestCase[] | null;
  incomplete?: string;
}

interface Source {
  label: string;
  file: string;
  bytes: number;
  /** The package to put before each id, if any. */
  scope: string;
}

const missing = (reportProblem: string): ReadReport => ({ report: "missing", reportProblem, cases: null });
const unreadable = (reportProblem: string): ReadReport => ({ report: "unreadable", reportProblem, cases: null });

function decode(bytes: Buffer): string {
  const encoding = { fffe: "utf-16le", feff: "utf-16be" }[bytes.toString("hex", 0, 2)] ?? "utf-8";
  return new TextDecoder(encoding).decode(bytes);
}

async function readSources(dir: string, format: ReportFormat, sources: Source[]): Promise<ReadReport | null> {
  if (sources.reduce((sum, { bytes }) => sum + bytes, 0) > MOST_MEGABYTES * 2 ** 20) {
    const labels = sources.map(({ label }) => label);
    return unreadable(`${some(labels, 2)} ${labels.length > 1 ? "are" : "is"} too large: over ${MOST_MEGABYTES} MB`);
  }
  // Some runners name tests by absolute path, and scratch folders differ from run to run.
  const real = await realpath(dir);
  const relative = (text: string) => text.replaceAll(`${real}/`, "").replaceAll(`${dir}/`, "");
  const read: { cases: TestCase[]; gaps: string[] }[] = [];
  for (const { label, file, scope } of sources) {
    try {
      const text = decode(await readFile(file));
      if (text.trim() === "") return unreadable(`${label} is empty`);
      const results = format.parse(text);
      if (!results) continue;
      for (const test of results.cases) {
        const id = stableName(relative(test.id));
        test.id = scope && !id.startsWith(`${scope}/`) ? scope + SEPARATOR + id : id;
        test.name = stableName(relative(test.name));
        test.message = replaceSecrets(relative(stripVTControlCharacters(test.message)).trim(), {
          end: MESSAGE_LENGTH - CUT_MARGIN,
        });
      }
      read.push(results);
    } catch (error) {
      return unreadable(`${label}: ${relative(messageOf(error))}`);
    }
  }
  if (read.length === 0) return null;
  const gaps = [...new Set(read.flatMap(({ gaps }) => gaps))];
  const cases = read.flatMap(({ cases }) => cases);
  return { report: "fresh", cases, ...(gaps.length > 0 && { incomplete: some(gaps, 3) }) };
}

/** Reads what a check reported. `marks` are from before it ran; `outputFile` holds its output, if `readsOutput`. */
export async function readReport(options: {
  dir: string;
  check: Check;
  marks: ReportMarks;
  outputFile?: string;
}): Promise<ReadReport> {
  const { dir, check, marks, outputFile } = options;
  const report = reportOf(check);
  if (!report) return { report: "none", cases: null };
  const format = FORMATS[report.format];
  const pattern = report.path;
  if (!pattern) {
    const output = outputFile && (await stat(outputFile).catch(() => null));
    if (!output || output.size === 0) return missing("the command printed nothing");
    const source = { label: "the command's output", file: outputFile, bytes: output.size, scope: "" };
    return (
      (await readSources(dir, format, [source])) ?? missing(`the command's output holds no ${format.contentsName}`)
    );
  }
  const found = await findReports(dir, pattern);
  const sources: Source[] = [];
  for (const { path, bytes, mark } of found) {
    if (marks[path] === mark) continue;
    sources.push({ label: path, file: join(dir, path), bytes, scope: await packageOf(dir, pattern, path) });
  }
  if (sources[0])
    return (
      (await readSources(dir, format, sources)) ?? unreadable(`${sources[0].label} holds no ${format.contentsName}`)
    );
  return missing(
    found[0]
      ? `${found[0].path} was there before the command ran, and was not written again`
      : `no file matches ${pattern} (symbolic links are not followed)`,
  );
}
