import type { Comparison, Evidence, Research } from "../protocol/evidence.ts";
import type { Cause } from "../protocol/view.ts";
import type { Proof } from "../receipts/proof.ts";

/** One thing that the evidence shows, and who has to act on it. */
export type Finding = { place: string | null; message: string } & (
  | { actor: "agent"; code: "check_failed" | "evidence_missing" | "proof_short" }
  /** The checks pass, and only a person can say whether that is enough. */
  | { actor: "person"; code: Cause["code"] }
  | { actor: "nobody"; code: NoteCode }
);

export type NoteCode =
  | "no_config"
  | "detected_config"
  | "no_per_test_results"
  | "unparsed_tests"
  | "older_runner"
  | "tests_renamed"
  | "skipped"
  | "unrun"
  | "unlisted"
  | "lagging_base"
  | "conflicted"
  | "flaky"
  | "known_failures"
  | "caller_base"
  | "superseded"
  | "flattened"
  | "withheld"
  | "uncopied";

/** The input of every rule. */
export interface Subject {
  research: Research;
  evidence: Evidence;
  /** The evidence's comparison with the base, or with a tree that a person accepted. */
  comparison: Comparison;
  /** Whether an agent was asked to make a change. */
  changeExpected: boolean;
  /** Trees that the agent started from and that are known to lack the change. Ending on one counts as no change. */
  givenTrees: string[];
  /** The tree on which the dogfood command last ran. */
  dogfoodTree: string | null;
  /** The run's proof. Absent when the runner applies the rules only to learn whether the run will be held. */
  proof?: Proof;
}

export type Rule = (subject: Subject) => Finding[];

export const hold = (code: Cause["code"], message: string, place: string | null = null): Finding => ({
  actor: "person",
  code,
  place,
  message,
});

export const note = (code: NoteCode, message: string, place: string | null = null): Finding => ({
  actor: "nobody",
  code,
  place,
  message,
});
