import { clip } from "../platform/text.ts";
import type { Acceptance } from "../protocol/evidence.ts";
import type { Cause, Ending } from "../protocol/view.ts";
import type { Finding, NoteCode, Rule, Subject } from "./finding.ts";
import { passFor } from "./passes.ts";
import { describeProof } from "./proof.ts";
import { chosenBaseIsNamed, configComesFromBase, laggingBaseIsNamed, olderRunnerIsNamed } from "./rules/base.ts";
import {
  checksPass,
  everyCheckRan,
  flakyTestsAreNamed,
  knownFailuresAreNamed,
  uncopiedFilesAreNamed,
  withheldVariablesAreNamed,
} from "./rules/failures.ts";
import { proofIsEnough } from "./rules/proof.ts";
import {
  assertionsRemain,
  baseTestsPass,
  blindSpotsAreNamed,
  reportsAreWhole,
  skippedTestsAreNamed,
  testsRemain,
  unrunTestsAreNamed,
} from "./rules/tests.ts";
import {
  changeIsChecked,
  conflictsAreNamed,
  dogfoodOnSameTree,
  rightCopyLoaded,
  sameBranch,
  somethingChanged,
  surroundingsAreCurrent,
  treeIsCurrent,
  treeIsWhole,
} from "./rules/tree.ts";
import { describePass, shortId } from "./wording.ts";

/** Every rule, in the order in which their findings are shown. */
const RULES: Rule[] = [
  everyCheckRan,
  checksPass,
  sameBranch,
  treeIsWhole,
  changeIsChecked,
  rightCopyLoaded,
  surroundingsAreCurrent,
  baseTestsPass,
  reportsAreWhole,
  testsRemain,
  assertionsRemain,
  configComesFromBase,
  dogfoodOnSameTree,
  somethingChanged,
  proofIsEnough,
  treeIsCurrent,
  chosenBaseIsNamed,
  laggingBaseIsNamed,
  flakyTestsAreNamed,
  knownFailuresAreNamed,
  skippedTestsAreNamed,
  unrunTestsAreNamed,
  conflictsAreNamed,
  blindSpotsAreNamed,
  withheldVariablesAreNamed,
  uncopiedFilesAreNamed,
  olderRunnerIsNamed,
];

/** Notes that are important enough to appear in the verdict's summary. */
const IN_HEADLINE: NoteCode[] = [
  "superseded",
  "caller_base",
  "flaky",
  "known_failures",
  "skipped",
  "unrun",
  "conflicted",
];

/** Causes that concern a tool's state, not the tests. An accepted one stays accepted while its message recurs. */
const RECURRING_CAUSES: Cause["code"][] = ["check_altered_files", "no_report", "wrong_copy"];

export const ACCEPTED = "Accepted, not verified.";

export interface Verdict {
  status: Ending;
  verified: boolean;
  /** The words that open the summary, where they are not the usual ones for the status. */
  headline?: string;
  reasons: string[];
  causes: Cause[];
  notes: string[];
  /** The rules' findings. Absent if the verdict did not come from the rules, or is from release 0.1.0. */
  findings?: Finding[];
  /** The earlier acceptance that covers every cause. */
  carried?: AcceptedRun;
  /** The earlier run whose acceptance was withdrawn when a person rejected this one. It no longer carries over. */
  withdrawn?: string;
}

export interface AcceptedRun extends Acceptance {
  by: string;
  /** The tree that the person reviewed. It differs from `tree` if the acceptance was itself carried over. */
  seenTree: string;
  /** The id of the run in which the person reviewed `seenTree`. */
  seenIn: string;
  causes: Cause[];
}

export const findingsOf = (subject: Subject) => RULES.flatMap((rule) => rule(subject));

const causesIn = (findings: Finding[]): Cause[] =>
  findings.flatMap((finding) => (finding.actor === "person" ? [{ code: finding.code, message: finding.message }] : []));

const messagesOf = (findings: { message: string }[]) => findings.map(({ message }) => message);

/** Makes an unverified verdict without the rules, as for a run that ended before its checks. */
export const unverifiedVerdict = (status: Ending, ...reasons: string[]): Verdict => ({
  status,
  verified: false,
  reasons,
  causes: [],
  notes: [],
});

/** The causes that remain once edits that a person accepted count as the base's. Null if no acceptance applies. */
function afterAcceptance(subject: Subject, acceptances: AcceptedRun[]) {
  const comparison = subject.evidence.accepted;
  const acceptance = acceptances.find(({ runId }) => runId === comparison?.runId);
  if (!comparison || !acceptance) return null;
  const findings = findingsOf({ ...subject, comparison });
  if (findings.some(({ actor }) => actor === "agent")) return null;
  const seen = ({ code, message }: Cause) =>
    RECURRING_CAUSES.includes(code) && acceptance.causes.some((cause) => cause.message === message);
  return { acceptance, causes: causesIn(findings).filter((cause) => !seen(cause)) };
}

/** Runs the rules and reduces their findings to a verdict. This is the only place that sets `verified` to true. */
export function verdictOn(given: Omit<Subject, "comparison">, acceptances: AcceptedRun[] = []): Verdict {
  const { evidence, research, proof } = given;
  const subject = { ...given, comparison: evidence };
  const findings = findingsOf(subject);
  const causes = causesIn(findings);
  const remarks = findings.filter((finding) => finding.actor === "nobody");
  const unverifiable = remarks.filter(({ code }) => code === "no_config");
  const unverified = (status: Ending, reasons: string[]): Verdict => ({
    ...unverifiedVerdict(status, ...reasons),
    causes,
    notes: messagesOf(remarks.filter(({ message }) => !reasons.includes(message))),
    findings,
  });

  const failures = findings.filter(({ actor }) => actor === "agent");
  const delivered = passFor(evidence, "delivered");
  if (failures.length || !delivered) {
    const acceptable =
      causes.some(({ code }) => code === "red_base" || code === "proof_required") && failures.length === 1;
    return { ...unverified("failed", messagesOf(failures)), causes: acceptable ? causes : [] };
  }

  const passed = `On tree ${shortId(evidence.tree)}, ${describePass(delivered)}.`;
  const qualifiers = messagesOf(remarks.filter(({ code }) => IN_HEADLINE.includes(code)));
  if (causes.length) {
    const { acceptance, causes: left = causes } = afterAcceptance(subject, acceptances) ?? {};
    if (!acceptance) return unverified("needs_attention", messagesOf(causes));
    const accepted = `${acceptance.by} accepted tree ${shortId(acceptance.seenTree)} in ${acceptance.seenIn}`;
    if (left.length) {
      return {
        ...unverified("needs_attention", [...messagesOf(left), `That is new since ${accepted}.`]),
        causes: left,
      };
    }
    const reasons = [`${accepted}, and nothing new is held.`, passed, ...qualifiers];
    return { ...unverified("completed", reasons), headline: ACCEPTED, carried: acceptance };
  }
  if (unverifiable.length) return unverified("completed", [...messagesOf(unverifiable), passed, ...qualifiers]);

  const underBaseTests = passFor(evidence, "base_tests") ? ["The base's own tests pass on it too."] : [];
  const unchanged = `Nothing changed since ${shortId(research.pinned.base)}, which is verified as it is.`;
  return {
    ...unverified("completed", [passed, ...qualifiers, ...underBaseTests]),
    verified: true,
    // Skipped, flaky and failing tests are named in both `reasons` and `notes`, for programs that read only one.
    notes: messagesOf(remarks),
    headline: evidence.changed.count === 0 ? unchanged : proof && `${clip(describeProof(proof), 400)} Verified.`,
  };
}
