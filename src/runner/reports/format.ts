import type { TestCase } from "./cases.ts";
import { SEPARATOR } from "./names.ts";

export const MESSAGE_LENGTH = 600;

export interface Results {
  cases: TestCase[];
  /** Each way in which the cases fall short of the tests that should have run, as a clause. */
  gaps: string[];
}

/** One way in which test runners give their results. */
export interface ReportFormat {
  /** What a text in this format holds, to complete "… holds no". */
  holds: string;
  /** Null for a text of another kind. Throws, with the line where it can, on one that is broken. */
  parse(text: string): Results | null;
  /** Whether a command with these words prints this format. */
  printedBy?(words: string[]): boolean;
}

/** A case that passed, unless `rest` says otherwise. */
export function testCase(scope: string[], name: string, rest: Partial<TestCase> = {}): TestCase {
  const id = [...scope.filter(Boolean), name].join(SEPARATOR);
  return { id, name, status: "passed", message: "", placeholder: false, retried: false, ...rest };
}

/** Stands for a file, package or binary that failed outside its tests. */
export const failedToRun = (name: string, message: string) =>
  testCase([], name, { status: "failed", message, placeholder: true });

/** Adds to a message until it is long enough, so that a noisy test costs no memory. */
export const extended = (message: string, more: string) =>
  message.length < MESSAGE_LENGTH ? message + more.slice(0, MESSAGE_LENGTH) : message;
