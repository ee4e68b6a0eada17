import { z } from "zod";
import { failedToRun, type ReportFormat, type Results, testCase } from "./format.ts";

/** What `jest --json` writes. Vitest's `json` reporter has the same shape. */
const Report = z.object({
  wasInterrupted: z.boolean().optional(),
  numTotalTestSuites: z.number().optional(),
  numRuntimeErrorTestSuites: z.number().optional(),
  testResults: z.array(
    z.object({
      name: z.string(),
      status: z.string().optional(),
      message: z.string().nullish(),
      assertionResults: z.array(
        z.object({
          ancestorTitles: z.array(z.string()).default([]),
          title: z.string(),
          status: z.string(),
          failureMessages: z.array(z.string()).nullish(),
          invocations: z.number().optional(),
        }),
      ),
    }),
  ),
});

/** Matches the report in a command's output, where it is one line among others. */
const REPORT_LINE = /^\{"num(Failed|Total)TestSuites".*$/m;

export const jest: ReportFormat = {
  contentsName: "Jest results",
  parse(text) {
    const json = REPORT_LINE.exec(text)?.[0] ?? text;
    if (!json.trimStart().startsWith("{")) return null;
    const { data: report } = Report.safeParse(JSON.parse(json));
    if (!report) return null;
    const { cases, gaps }: Results = { cases: [], gaps: [] };
    for (const { name: file, status: fileStatus, message, assertionResults } of report.testResults) {
      for (const { ancestorTitles, title, status, failureMessages, invocations = 1 } of assertionResults) {
        const failures = failureMessages ?? [];
        cases.push(
          testCase([file, ...ancestorTitles], title, {
            status: status === "passed" || status === "failed" ? status : "skipped",
            message: status === "failed" ? (failures[0] ?? "") : "",
            retried: status === "passed" && (invocations > 1 || failures.length > 0),
          }),
        );
      }
      const unexplained = fileStatus === "failed" && !assertionResults.some(({ status }) => status === "failed");
      if (unexplained || message?.includes("Test suite failed to run")) cases.push(failedToRun(file, message ?? ""));
    }
    // Vitest, which has no count of runtime errors, counts every `describe` as a suite.
    const files = report.numRuntimeErrorTestSuites === undefined ? 0 : (report.numTotalTestSuites ?? 0);
    if (report.wasInterrupted || report.testResults.length < files) gaps.push("Jest stopped before its last test file");
    return { cases, gaps };
  },
};
