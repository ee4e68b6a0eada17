import { clip, plural, some } from "../platform/text.ts";
import type { CheckResult, CommandResult, Pass } from "../protocol/evidence.ts";
import type { Sample } from "../protocol/sample.ts";
import { checkPassed, setupFailed } from "./passes.ts";

export const shortId = (objectId: string) => objectId.slice(0, 12);

export const named = ({ names, count }: Sample, shown = 5) =>
  some(
    names.map((name) => clip(name.replace(/\s+/g, " "), 160)),
    shown,
    count,
  );

export function describeCommand(result: CommandResult): string {
  const label = `"${clip(result.label, 80)}"`;
  if (result.outcome === "refused") return `${label} was refused: ${result.excerpt}`;
  if (result.outcome === "interrupted") return `${label} was cut off midway`;
  if (result.outcome === "timed_out") return `${label} timed out`;
  if (result.ranNoTest) return `${label} ran no test`;
  if (result.signal) return `${label} was killed by ${result.signal}`;
  return `${label} exited with ${result.exitCode}${result.exitCode === 127 ? " (a program was not found)" : ""}`;
}

export function describeCheck(check: CheckResult): string {
  const { tests, label } = check;
  if (checkPassed(check))
    return `${label} passed${tests ? ` (${tests.passed} of ${plural(tests.total, "test")})` : ""}`;
  if (!tests?.failed || check.outcome !== "exited") return `check ${describeCommand(check)}`;
  const names = check.failing.map(({ name }) => name);
  return `${label} failed ${tests.failed} of ${plural(tests.total, "test")}: ${named({ names, count: tests.failed })}`;
}

export function describePass(pass: Pass): string {
  if (pass.setup && setupFailed(pass)) return describeCommand(pass.setup);
  return pass.checks.map(describeCheck).join("; ") || "no checks are configured";
}
