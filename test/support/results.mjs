// What a runner would report, for tests that drive a run without one.
import { Config } from "../../src/protocol/config.ts";

const none = { count: 0, names: [] };
export const PINNED = {
  base: "b".repeat(40),
  baseTree: "0".repeat(40),
  head: "b".repeat(40),
  defaultBranch: "main",
  config: Config.parse({ checks: [{ name: "test", command: "test" }], agent: "agent", allow: ["*"] }),
  configSource: "base",
  configDigest: "c",
};

export function ran(label, exitCode = 0, outcome = "exited") {
  const digest = { bytes: 1, sha256: "0" };
  return {
    id: label,
    label,
    command: label,
    cwd: ".",
    phase: null,
    outcome,
    exitCode,
    signal: null,
    durationMs: 1,
    stdout: digest,
    stderr: digest,
  };
}

export const sample = (...names) => ({ count: names.length, names });

/** A check's result, with no per-test results unless `more` gives them. */
export const check = (exitCode = 0, more = {}) => ({
  ...ran("test", exitCode),
  report: "none",
  tests: null,
  failing: [],
  altered: none,
  againstBaseline: null,
  ...more,
});

/** A check with a report of three tests. Those named fail: `fresh` ones only here, the others at the base too. */
export function reported({ fresh = [], old = [], known = [], against = {}, ...more } = {}) {
  const names = [...fresh, ...old, ...known];
  return check(names.length ? 1 : 0, {
    report: "fresh",
    tests: { total: 3, passed: 3 - names.length, failed: names.length, skipped: 0 },
    failing: names.map((name) => ({ name, message: "expected 1" })),
    failures: { new: sample(...fresh), old: sample(...old), known: sample(...known) },
    againstBaseline: { vanished: none, skipped: none, broken: sample(...fresh), fixed: none, gained: 0, ...against },
    ...more,
  });
}

export const pass = (purpose, tree, ...checks) => ({ purpose, tree, setup: null, checks });

export const researched = (pinned = PINNED, more = {}) => ({
  kind: "research",
  pinned,
  branch: "main",
  topLevel: none,
  allowAny: false,
  baseline: pass("base", pinned.baseTree, check()),
  baselineCached: false,
  ...more,
});

export const agentRan = (exitCode = 0) => ({
  kind: "agent",
  agent: ran("agent", exitCode),
  tree: "a",
  changed: true,
  account: {},
});

export const checked = (tree, exitCode, more = {}) => ({
  kind: "verify",
  tree,
  commands: [],
  criteria: [],
  changed: sample("a.js"),
  changedSinceFailure: null,
  protectedChanged: none,
  configChanged: false,
  passes: [pass("delivered", tree, check(exitCode))],
  ...more,
});

/** A change that one test needs. */
export const proved = (tree) => ({
  kind: "prove",
  tree,
  code: sample("a.js"),
  unparsed: none,
  suspects: [],
  reversal: { failing: sample("adds"), unbuilt: 0 },
  mutants: [],
  possible: 0,
  durationMs: 1,
});

/** A change whose checks pass only with its own edits to the tests. */
export const held = (tree, more = {}) =>
  checked(tree, 0, {
    protectedChanged: sample("a.test.js"),
    passes: [pass("delivered", tree, reported()), pass("base_tests", "x", reported({ fresh: ["adds"] }))],
    ...more,
  });

/** A verify result as a runner of protocol 1 gives it. */
export function inProtocol1({ tree: _, passes, ...rest }) {
  const [delivered, original = null] = passes.map(({ purpose: __, ...fields }) => fields);
  return { ...rest, delivered, original };
}
