import { stripVTControlCharacters } from "node:util";
import { SaxesParser } from "saxes";
import { printable } from "../platform/text.ts";
import type { TestCounts } from "../protocol/jobs.ts";

export interface TestCase {
  /** Suite, class and name, without repeats. Two cases may share one. */
  id: string;
  status: "passed" | "failed" | "skipped";
  message: string;
  /** Not a test, but a runner's way of saying that a file or package could not be loaded. */
  placeholder: boolean;
}

const MESSAGE_LENGTH = 600;
const SOURCE_FILE = /^\S+\.[cm]?[jt]sx?$/;

/** Reads the cases themselves: the totals in real reports' headers often disagree with them. Throws on bad XML. */
export function parseJunit(xml: string): TestCase[] {
  const cases: TestCase[] = [];
  const suites: string[] = [];
  let current: TestCase | undefined;
  let inFailure = false;
  const parser = new SaxesParser();
  parser.on("opentag", ({ name: tag, attributes }) => {
    const { name = "", classname = "", message = "" } = attributes as Record<string, string>;
    if (tag === "testsuite") suites.push(name);
    else if (tag === "testcase") {
      // pytest, mocha and node:test give every case the same suite or class name.
      const parts = [...suites, classname].filter((part) => !["", "pytest", "Mocha Tests", "test"].includes(part));
      const placeholder = SOURCE_FILE.test(name) || (name === "TestMain" && classname === "");
      current = { id: [...new Set([...parts, name])].join(" › "), status: "passed", message: "", placeholder };
      cases.push(current);
    } else if (current && (tag === "failure" || tag === "error")) {
      current.status = "failed";
      current.message = message.slice(0, MESSAGE_LENGTH);
      current.placeholder ||= message === "collection failure";
      inFailure = message.length < 20;
    } else if (current?.status === "passed" && tag === "skipped") current.status = "skipped";
  });
  const onText = (text: string) => {
    if (current && inFailure) current.message = `${current.message} ${text.trim()}`.trim().slice(0, MESSAGE_LENGTH);
  };
  parser.on("text", onText);
  parser.on("cdata", onText);
  parser.on("closetag", ({ name: tag }) => {
    inFailure = false;
    if (tag === "testsuite") suites.pop();
    if (tag === "testcase") current = undefined;
  });
  // Test runners copy colour codes and other control characters into their reports, where XML forbids them.
  parser.write(printable(stripVTControlCharacters(xml.replace(/&#(x1b|27);/gi, "\x1b"))).trimStart()).close();
  return cases;
}

export function countTests(cases: TestCase[]): TestCounts {
  const counts = { total: cases.length, passed: 0, failed: 0, skipped: 0 };
  for (const { status } of cases) counts[status]++;
  return counts;
}

function tally(cases: TestCase[]): Map<string, TestCounts> {
  const byId = new Map<string, TestCounts>();
  for (const { id, status } of cases) {
    const counts = byId.get(id) ?? { total: 0, passed: 0, failed: 0, skipped: 0 };
    counts.total++;
    counts[status]++;
    byId.set(id, counts);
  }
  return byId;
}

/** What became of the baseline's tests. Cases that share a name are counted, so losing one of them shows. */
export function compareTests(baseline: TestCase[], now: TestCase[]) {
  const after = tally(now);
  const changes = { vanished: [] as string[], skipped: [] as string[], broken: [] as string[], fixed: [] as string[] };
  for (const [id, before] of tally(
    baseline.filter(({ placeholder, status }) => !(placeholder && status === "failed")),
  )) {
    const current = after.get(id);
    if (!current || current.total < before.total) changes.vanished.push(id);
    else if (current.total - current.skipped < before.total - before.skipped) changes.skipped.push(id);
    else if (current.failed > before.failed) changes.broken.push(id);
    else if (current.failed < before.failed) changes.fixed.push(id);
  }
  return changes;
}
