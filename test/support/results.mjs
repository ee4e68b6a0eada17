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

const pass = (tree, exitCode) => ({
  tree,
  setup: null,
  checks: [
    { ...ran("test", exitCode), report: "none", tests: null, failing: [], altered: none, againstBaseline: null },
  ],
});

export const researched = (pinned = PINNED) => ({
  kind: "research",
  pinned,
  branch: "main",
  topLevel: none,
  allowAny: false,
  baseline: pass(pinned.baseTree, 0),
  baselineCached: false,
});

export const agentRan = (exitCode = 0) => ({
  kind: "agent",
  agent: ran("agent", exitCode),
  tree: "a",
  changed: true,
  account: {},
});

export const checked = (tree, exitCode) => ({
  kind: "verify",
  commands: [],
  criteria: [],
  changed: { count: 1, names: ["a.js"] },
  changedSinceFailure: null,
  protectedChanged: none,
  configChanged: false,
  delivered: pass(tree, exitCode),
  original: null,
});
