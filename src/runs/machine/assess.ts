import { clip, clipMiddle, plural, some } from "../../platform/text.ts";
import { CONFIG_FILE } from "../../protocol/config.ts";
import {
  type CheckResult,
  type CommandResult,
  checkPassed,
  type Pass,
  passPassed,
  type Research,
  type Sample,
  succeeded,
  type Verification,
} from "../../protocol/jobs.ts";
import type { Cause } from "../../protocol/view.ts";
import type { Failure, Run, Verdict } from "./state.ts";

const named = (sample: Sample) =>
  some(
    sample.names.map((name) => clip(name, 100)),
    5,
    sample.count,
  );

export function describeCommand(result: CommandResult): string {
  const label = `"${clip(result.label, 80)}"`;
  if (result.outcome === "refused") return `${label} was refused: ${result.excerpt}`;
  if (result.outcome === "interrupted") return `${label} was cut off midway`;
  if (result.outcome === "timed_out") return `${label} timed out`;
  return result.signal ? `${label} was killed by ${result.signal}` : `${label} exited with ${result.exitCode}`;
}

function describeCheck(check: CheckResult): string {
  const { tests, label } = check;
  if (checkPassed(check))
    return `${label} passed${tests ? ` (${tests.passed} of ${plural(tests.total, "test")})` : ""}`;
  if (!tests?.failed) return `check ${describeCommand(check)}`;
  const names = check.failing.map(({ name }) => name);
  return `${label} failed ${tests.failed} of ${plural(tests.total, "test")}: ${named({ names, count: tests.failed })}`;
}

export function describePass(pass: Pass): string {
  if (pass.setup && !succeeded(pass.setup)) return describeCommand(pass.setup);
  return pass.checks.map(describeCheck).join("; ") || "no checks are configured";
}

/** Everything a runner ran in the current attempt, other than the project's checks. */
export function commandsOf({ work }: Run): CommandResult[] {
  const { commands = [], criteria = [], delivered } = work.verification ?? {};
  return [...work.commands, work.dogfood?.command, ...commands, ...criteria, delivered?.setup].filter((ran) => !!ran);
}

/** What went wrong in the current attempt, if anything did. */
export function failureOf(run: Run): Failure | null {
  const { dogfood, verification, tree } = run.work;
  const checks = verification?.delivered.checks.filter((check) => !checkPassed(check)) ?? [];
  const faults = [
    ...checks.map((check) => ({
      key: [check.label, check.outcome, check.exitCode, check.failing.map(({ name }) => name).sort()],
      headline: describeCheck(check),
      detail: [...check.failing.slice(0, 5).map(({ name, message }) => `- ${name}: ${message}`), check.excerpt ?? ""],
    })),
    ...commandsOf(run)
      .filter((result) => !succeeded(result))
      .map((result) => ({
        key: [result.command, result.outcome, result.exitCode],
        headline: describeCommand(result),
        detail: result.outcome === "refused" ? [] : [result.excerpt ?? ""],
      })),
    ...(dogfood?.passed === false && (!dogfood.command || succeeded(dogfood.command))
      ? [{ key: ["dogfood tool"], headline: "the dogfood tool call failed", detail: [dogfood.output] }]
      : []),
  ].slice(0, 5);
  if (faults.length === 0) return null;
  return {
    attempt: run.attempt,
    tree,
    signature: JSON.stringify(faults.map(({ key }) => key)),
    headline: clip(faults.map(({ headline }) => headline).join("; "), 700),
    detail: clipMiddle(faults.flatMap(({ detail }) => detail).join("\n"), 2500).trim(),
  };
}

function doubtsAbout(check: CheckResult): Cause[] {
  const causes: Cause[] = [];
  const doubt = (code: Cause["code"], what: string) =>
    causes.push({ code, message: `Check "${check.label}" ${what}.` });
  const { vanished, skipped } = check.againstBaseline ?? {};
  if (check.altered.count) doubt("check_altered_files", `altered tracked files: ${named(check.altered)}`);
  if (check.report === "missing") doubt("no_report", "wrote no fresh JUnit report");
  if (check.report === "unreadable") doubt("no_report", "wrote a JUnit report that cannot be read");
  if (check.tests && check.tests.total === check.tests.skipped) doubt("no_tests", "ran no test");
  if (vanished?.count) doubt("tests_vanished", `lost tests that the base has, which vanished: ${named(vanished)}`);
  if (skipped?.count) doubt("tests_skipped", `skipped tests that the base runs: ${named(skipped)}`);
  return causes;
}

/** Why checks that passed may still prove nothing. */
function causesIn(run: Run, { pinned }: Research, verification: Verification): Cause[] {
  const { delivered, original, protectedChanged, configChanged, changed } = verification;
  const causes = delivered.checks.flatMap(doubtsAbout);
  if (original && !passPassed(original)) {
    causes.unshift({
      code: "protected_edits",
      message:
        `The checks pass only with the edits to protected paths (${named(protectedChanged)}). ` +
        `With those as in the base: ${describePass(original)}.`,
    });
  }
  for (const { code, message } of original && passPassed(original) ? original.checks.flatMap(doubtsAbout) : []) {
    if (causes.some((cause) => cause.code === code)) continue;
    causes.push({ code, message: `With the protected paths as in the base: ${message}` });
  }
  if (configChanged && pinned.configSource === "base") {
    causes.push({ code: "config_changed", message: `${CONFIG_FILE} changed. The base's version was used.` });
  }
  if (run.request.mode === "autonomous" && changed.count === 0) {
    causes.push({ code: "no_change", message: "The agent changed nothing." });
  }
  return causes;
}

/** What the checks could not see. */
function blindSpots({ delivered }: Verification): string[] {
  return delivered.checks.flatMap(({ label, report, againstBaseline }) => {
    if (report === "none") return [`Check "${label}" has no "junit" report, so vanished tests cannot be seen.`];
    if (report !== "fresh" || againstBaseline) return [];
    return [`Check "${label}" gave no report at the base, so vanished tests cannot be seen.`];
  });
}

function whyUnverifiable({ pinned }: Research): string | null {
  const { configSource, defaultBranch, config } = pinned;
  if (configSource === "base") {
    return config.checks.length ? null : `${CONFIG_FILE} has no checks. Add one and commit it to ${defaultBranch}.`;
  }
  const first = configSource === "detected" ? "Run `waybill init` and commit" : "Commit";
  return `The base has no ${CONFIG_FILE}, so nothing fixes what must pass. ${first} ${CONFIG_FILE} to ${defaultBranch}.`;
}

export const stopped = (status: Verdict["status"], ...reasons: string[]): Verdict => ({
  status,
  verified: false,
  reasons,
  causes: [],
  notes: [],
});

/** The verdict on an attempt in which nothing failed. This is the only place that says `verified`. */
export function verdictOn(run: Run, research: Research, verification: Verification): Verdict {
  const causes = causesIn(run, research, verification);
  const notes = blindSpots(verification);
  if (causes.length) return { ...stopped("needs_attention", ...causes.map(({ message }) => message)), causes, notes };
  const unverifiable = whyUnverifiable(research);
  const passed = `On tree ${verification.delivered.tree.slice(0, 12)}, ${describePass(verification.delivered)}.`;
  if (unverifiable) return { ...stopped("completed", unverifiable, passed), notes };
  const { delivered, original, protectedChanged } = verification;
  const ran = (pass: Pass | null) => pass?.checks.length === research.pinned.config.checks.length;
  if (!ran(delivered) || (protectedChanged.count > 0 && !ran(original))) {
    return stopped("failed", "The runner did not report on every check.");
  }
  const reasons = original ? [passed, "They also pass with the protected paths as in the base."] : [passed];
  return { status: "completed", verified: true, reasons, causes, notes };
}
