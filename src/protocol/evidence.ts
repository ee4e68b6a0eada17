import { z } from "zod";
import { PinnedConfig } from "./config.ts";
import { ProofEvidence } from "./proof.ts";
import { FileDiff } from "./review.ts";
import { Sample } from "./sample.ts";

/** What a runner observes. It reports facts; the rules in `verdict/` draw the conclusions. */

export const objectId = z.string().regex(/^[\da-f]{40,64}$/);

/** The base commit and configuration that a run is measured against. Research pins them, and they never change. */
export const Pinned = z.object({
  base: objectId,
  baseTree: objectId,
  defaultBranch: z.string(),
  head: objectId,
  config: PinnedConfig,
  configSource: z.enum(["base", "working_copy", "detected"]),
  /** SHA-256 of the base's waybill.json. Any other configuration has a prefixed digest, which no file can match. */
  configDigest: z.string().nullable(),
  /** The real path of the worktree under check. Runners of protocol 1 omit this and the fields after it. */
  folder: z.string().optional(),
  /** `remote`: the merge-base with the remote's default branch. `local`: the last cleared commit. `caller`: chosen. */
  baseSource: z.enum(["remote", "local", "caller"]).optional(),
  /** If the base has no waybill.json: the git state of the folder's, or `merged` if the default branch has one. */
  ownConfig: z.enum(["uncommitted", "committed", "unpushed", "merged"]).optional(),
  /** If a local base is behind the default branch: the tree of the commit where this work forks from that branch. */
  forkTree: objectId.optional(),
});
export type Pinned = z.infer<typeof Pinned>;

const Digest = z.object({ bytes: z.number(), sha256: z.string() });

export const CommandResult = z.object({
  /** Names the command's output within its run. */
  id: z.string(),
  label: z.string(),
  command: z.string(),
  cwd: z.string(),
  phase: z.string().nullable(),
  /** `interrupted`: it began, or may have, and its end was not seen. `refused`: it never began. */
  outcome: z.enum(["exited", "timed_out", "refused", "interrupted"]),
  exitCode: z.number().nullable(),
  signal: z.string().nullable(),
  durationMs: z.number().nullable(),
  stdout: Digest.nullable(),
  stderr: Digest.nullable(),
  /** Why the command failed, or the end of its output. Absent if it passed. */
  excerpt: z.string().optional(),
  /** For a criterion: its test runner exited with 0, and said that it ran no test. */
  ranNoTest: z.boolean().optional(),
});
export type CommandResult = z.infer<typeof CommandResult>;

export const succeeded = (result: CommandResult) =>
  result.outcome === "exited" && result.exitCode === 0 && !result.ranNoTest;

export const TestCounts = z.object({ total: z.number(), passed: z.number(), failed: z.number(), skipped: z.number() });
export type TestCounts = z.infer<typeof TestCounts>;

export const CheckResult = CommandResult.extend({
  /** `none`: the check declares no report. */
  report: z.enum(["none", "fresh", "missing", "unreadable"]),
  /** Why the report is missing or unreadable. */
  reportProblem: z.string().optional(),
  /** Why the report does not account for every test that began, as after a crash or an early exit. */
  incomplete: z.string().optional(),
  /** If tests failed: why the check's later steps or tests may not have run. */
  cutShort: z.string().optional(),
  tests: TestCounts.nullable(),
  failing: z.array(z.object({ name: z.string(), message: z.string() })),
  /** The failing tests: `new` since the base, `old` if they fail there too, `known` if also in `knownFailures`. */
  failures: z.object({ new: Sample, old: Sample, known: Sample }).optional(),
  skipped: Sample.optional(),
  /** Tests that failed, and passed when the test runner tried them again. */
  retried: Sample.optional(),
  /** Tracked files that the check changed. */
  altered: Sample,
  /** How the tests' results differ from the base's. Null if either gave no report to compare. */
  againstBaseline: z
    .object({
      vanished: Sample,
      skipped: Sample,
      broken: Sample,
      fixed: Sample,
      /** Tests that kept their own name, in another file, module or suite. */
      moved: Sample.optional(),
      /** How many more tests ran than at the base. */
      gained: z.number().optional(),
    })
    .nullable(),
});
export type CheckResult = z.infer<typeof CheckResult>;

/**
 * The project's checks, run once on one tree. A failed `setup` leaves `checks` empty. The purposes are `base`,
 * `delivered`, `base_tests` (the change's source under the base's tests), and `known_tests` (the whole change, with
 * only the files that are known to be tests as in the base).
 */
export const Pass = z.object({
  purpose: z.string(),
  tree: z.string(),
  setup: CommandResult.nullable(),
  checks: z.array(CheckResult),
  /** Code that the checks may have loaded from this path, in place of the tree. */
  foreignCode: z.string().optional(),
});
export type Pass = z.infer<typeof Pass>;

/** The delivered tree compared with an earlier one: the base, or a tree that a person accepted. */
export const Comparison = z.object({
  /** Every pass that ran. A retry comes after the first try, and has the same purpose. */
  passes: z.array(Pass),
  /** Changed paths that the `base_tests` pass reverts, wholly or in part. */
  protectedChanged: Sample,
  /** The paths in `protectedChanged` that are non-test code which `source` does not list. */
  unlisted: Sample.optional(),
  configChanged: z.boolean(),
  /** Tests that lost assertions with nothing in their place: those that are still there, and those that are not. */
  weakened: Sample.optional(),
  removed: Sample.optional(),
  /** Test files that lost lines, in a language that the runner cannot parse. */
  unparsed: Sample.optional(),
  /** Changed paths, other than documents, in a project that `unchecked` lists. */
  unchecked: Sample.optional(),
});
export type Comparison = z.infer<typeof Comparison>;

export const DogfoodResult = z.object({ tree: z.string(), command: CommandResult, output: z.string() });
export type DogfoodResult = z.infer<typeof DogfoodResult>;

/** Everything that the verify stage observed. */
export const Evidence = Comparison.extend({
  tree: z.string(),
  commands: z.array(CommandResult),
  criteria: z.array(CommandResult),
  changed: Sample,
  changedSinceFailure: Sample.nullable(),
  /** The runner's protocol. Absent before version 3. */
  protocol: z.number().optional(),
  /** The diff: `diff` for a model judge, `review` for a person. Both are absent unless the server may see source. */
  diff: z.string().optional(),
  review: z.array(FileDiff).optional(),
  /** The folder on the runner's machine that holds the tree's git objects. */
  objects: z.string().optional(),
  /** What the prove job found, or why it could not be carried out. The server adds these. */
  proof: ProofEvidence.optional(),
  proofError: z.string().optional(),
  /** The same comparison, with the tests that a person accepted in an earlier run in place of the base's. */
  accepted: Comparison.extend({ runId: z.string() }).optional(),
  /** The result of rerunning the dogfood command, if the tree changed after the dogfood stage. */
  dogfood: DogfoodResult.optional(),
  /** Paths that are in the folder but missing from the tree, each with the reason. */
  leftOut: Sample.optional(),
  /** Untracked repositories without a commit, whose files were taken as plain ones. */
  flattened: Sample.optional(),
  /** Files with new tests, of which no check reported any. */
  unrun: Sample.optional(),
  /** Files that gained a merge's conflict markers. */
  conflicted: Sample.optional(),
  /** What is checked out now, if that lacks the work on which the run began. */
  switchedTo: z.string().optional(),
  /** Whether the folder changed while its checks ran. */
  superseded: z.boolean().optional(),
  /** Variables of the runner that the checks did not inherit. */
  withheld: z.array(z.string()).optional(),
  /** Folders of build output in `copy` that are older than the change. */
  staleBuilds: Sample.optional(),
  /** Python requirements of the change that the environment of the checks does not meet. */
  unmetRequirements: Sample.optional(),
  /** Git-ignored files that failing checks may have needed. Reported only if the base fails too. */
  uncopied: Sample.optional(),
});
export type Evidence = z.infer<typeof Evidence>;

export const Research = z.object({
  pinned: Pinned,
  branch: z.string().nullable(),
  topLevel: Sample,
  allowAny: z.boolean(),
  baseline: Pass.extend({ purpose: z.string().default("base") }),
  baselineCached: z.boolean(),
  machine: z.string().optional(),
  /** The repository's name, as the call log has it. */
  repo: z.string().optional(),
  /** The tree that the agent of a guided or autonomous run was given. */
  startTree: z.string().optional(),
  /** The tree of HEAD: `startTree` without its uncommitted work. */
  headTree: z.string().optional(),
});
export type Research = z.infer<typeof Research>;

/** A tree that was verified or accepted against a base. */
export const ClearedTree = z.object({ base: objectId, tree: objectId });
export type ClearedTree = z.infer<typeof ClearedTree>;

export const Acceptance = ClearedTree.extend({ runId: z.string() });
export type Acceptance = z.infer<typeof Acceptance>;
