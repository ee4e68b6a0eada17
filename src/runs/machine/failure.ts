import { clip, clipMiddle } from "../../platform/text.ts";
import { type CheckResult, type CommandResult, succeeded } from "../../protocol/evidence.ts";
import type { Proof } from "../../receipts/proof.ts";
import { checkPassed, deliveredChecks, passFor } from "../../verdict/passes.ts";
import { describeProof, linesToTest } from "../../verdict/proof.ts";
import { describeCheck, describeCommand } from "../../verdict/wording.ts";
import { shortfallOf } from "./proving.ts";
import type { Failure, Run } from "./state.ts";

/** What went wrong in an attempt, told to whoever makes the next one. */

const NO_TEST_RAN =
  "Write the test that its command names. If the command is wrong, start a new run: criteria are fixed.";

/** Everything a runner ran in the current attempt, other than the project's setup and checks. */
function ownCommands({ work }: Run): CommandResult[] {
  const { commands = [], criteria = [] } = work.verification ?? {};
  return [...work.commands, work.dogfood?.command, ...commands, ...criteria].filter((ran) => !!ran);
}

/** Everything a runner ran in the current attempt, including `setup` but not the project's checks. */
export function commandsOf(run: Run): CommandResult[] {
  const setup = run.work.verification && passFor(run.work.verification, "delivered")?.setup;
  return [...ownCommands(run), ...(setup ? [setup] : [])];
}

/** Whether nothing failed apart from the project's setup and checks, which may fail at the base too. */
export const onlyChecksFailed = (run: Run) => ownCommands(run).every(succeeded) && run.work.dogfood?.passed !== false;

/** The first failing tests with their messages. Those that are new since the base come first. */
export function failingLines({ failing, failures }: CheckResult): string[] {
  const isNew = (name: string) => Number(failures?.new.names.includes(name) ?? false);
  return failing
    .toSorted((a, b) => isNew(b.name) - isNew(a.name))
    .slice(0, 5)
    .map(({ name, message }) => `- ${name}: ${message}`);
}

function howToProve(proof: Proof): string[] {
  const advice =
    proof.level === "suspect"
      ? "Solve the general case, and take out what is there for the tests:"
      : "Add tests that fail without the change, and that notice what it does.";
  return [advice, ...linesToTest(proof).map((line) => `- ${line}`), proof.reason ?? ""];
}

/** Describes what failed in the current attempt. Null if nothing did. */
export function failureOf(run: Run): Failure | null {
  const { dogfood, verification, tree } = run.work;
  const checks = deliveredChecks(verification).filter((check) => !checkPassed(check));
  const faults = [
    ...checks.map((check) => ({
      key: [check.label, check.outcome, check.exitCode, check.failing.map(({ name }) => name).sort()],
      headline: describeCheck(check),
      detail: [...failingLines(check), check.excerpt ?? ""],
    })),
    ...commandsOf(run)
      .filter((result) => !succeeded(result))
      .map((result) => ({
        key: [result.command, result.outcome, result.exitCode],
        headline: describeCommand(result),
        detail: result.outcome === "refused" ? [] : [result.ranNoTest ? NO_TEST_RAN : (result.excerpt ?? "")],
      })),
    ...(dogfood?.passed === false && (!dogfood.command || succeeded(dogfood.command))
      ? [{ key: ["dogfood tool"], headline: "the dogfood tool call failed", detail: [dogfood.output] }]
      : []),
  ].slice(0, 5);
  const short = faults.length === 0 && shortfallOf(run);
  if (short) faults.push({ key: ["proof", short.level], headline: describeProof(short), detail: howToProve(short) });
  if (faults.length === 0) return null;
  return {
    attempt: run.attempt,
    tree,
    signature: JSON.stringify(faults.map(({ key }) => key)),
    headline: clip(faults.map(({ headline }) => headline).join("; "), 700),
    detail: clipMiddle(faults.flatMap(({ detail }) => detail).join("\n"), 2500).trim(),
  };
}
