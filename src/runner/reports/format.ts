import type { TestCase } from "./cases.ts";
import { SEPARATOR } from "./names.ts";

export const MESSAGE_LENGTH = 600;

export interface Results {
  cases: TestCase[];
  /** The reasons why `cases` may be incomplete, each as a clause for a message. */
  gaps: string[];
}

/** One way in which test runners give their results. */
export interface ReportFormat {
  /** What this format is called in an error, such as "JUnit XML". */
  contentsName: string;
  /** Parses a report. Null for a text in another format. Throws on a broken one, with the line where it can. */
  parse(text: string): Results | null;
  /** Whether a command with these words prints this format. */
  printedBy?(words: string[]): boolean;
}

/** A case that passed, unless `rest` says otherwise. */
export function testCase(scope: string[], name: string, rest: Partial<TestCase> = {}): TestCase {
  const id = [...scope.filter(Boolean), name].join(SEPARATOR);
  return { id, name, status: "passed", message: "", placeholder: false, retried: false, ...rest };
}

/** A placeholder case for a file, package or binary that failed outside its tests. */
export const failedToRun = (name: string, message: string) =>
  testCase([], name, { status: "failed", message, placeholder: true });

/** Appends to a message until it reaches `MESSAGE_LENGTH`, so that a noisy test costs no memory. */
export const extended = (message: string, more: string) =>
  message.length < MESSAGE_LENGTH ? message + more.slice(0, MESSAGE_LENGTH) : message;
