import { describe, expect, test } from "vitest";
import { flakyTests, newFailures } from "../../src/verdict/passes.ts";
import { verdictOn } from "../../src/verdict/verdict.ts";
import { check, checked, held, PINNED, pass, ran, reported, researched, sample } from "../support/results.mjs";

const delivered = (...checks) => pass("delivered", "t", ...checks);
const baseTests = (...checks) => pass("base_tests", "x", ...checks);
const counts = (passed, skipped) => ({ total: passed + skipped, passed, failed: 0, skipped });

/** The verdict on a change that passes with per-test results, but for what is given. */
function verdict({ pinned, base = reported(), own = reported(), theirs, subject, acceptances, ...evidence }) {
  const passes = [delivered(own), ...(theirs ? [baseTests(theirs)] : [])];
  const protectedChanged = theirs ? sample("a.test.js") : sample();
  const given = {
    research: researched({ ...PINNED, folder: "/repo", ...pinned }, { baseline: pass("base", "0", base) }),
    evidence: checked("t", 0, { passes, protectedChanged, ...evidence }),
    changeExpected: false,
    givenTrees: [],
    dogfoodTree: null,
    ...subject,
  };
  return verdictOn(given, acceptances);
}

const [VERIFIED, UNVERIFIED, HELD, FAILED] = ["verified", "completed", "needs_attention", "failed"];
const lost = (gained) => reported({ against: { vanished: sample("adds"), gained } });
const red = reported({ old: ["dates"] });
const known = (more) => reported({ known: ["dates"], ...more });
const noChecks = { config: { ...PINNED.config, checks: [] } };
const uncommitted = { configSource: "working_copy", configDigest: "uncommitted:c" };

const requiring = (require) => ({ config: { ...PINNED.config, require } });
const proved = (level) => ({
  proof: { level, tests: [], testCount: 0, survivors: [], suspects: [], tried: 0, possible: 0, reason: "No time." },
});

/** For each rule: the case, its evidence, the ending, the codes of all findings, and words that they must hold. */
const CASES = {
  everyCheckRan: [
    ["all is reported", {}, VERIFIED, []],
    ["no pass", { passes: [] }, FAILED, ["evidence_missing"]],
    ["a check is left out", { passes: [delivered()] }, FAILED, ["evidence_missing"]],
    [
      "a second try runs nothing",
      { passes: [delivered(check(1)), delivered()] },
      FAILED,
      ["evidence_missing", "flaky"],
    ],
    ["the pass is of another tree", { tree: "other" }, FAILED, ["evidence_missing"]],
    ["tests changed, and the base's did not run", { protectedChanged: sample("t.js") }, FAILED, ["evidence_missing"]],
  ],
  checksPass: [
    ["a new failure", { own: reported({ fresh: ["adds"] }) }, FAILED, ["check_failed"], "adds"],
    ["a failed test under exit code 0", { own: reported({ fresh: ["a"], exitCode: 0 }) }, FAILED, ["check_failed"]],
    ["a failed setup", { passes: [{ ...delivered(), setup: ran("setup", 1) }] }, FAILED, ["check_failed"], "setup"],
    ["the base's failure", { base: red, own: red }, FAILED, ["check_failed", "red_base"], "knownFailures"],
    [
      "one more than the base's",
      { base: red, own: reported({ old: ["dates"], fresh: ["a"] }) },
      FAILED,
      ["check_failed"],
    ],
    ["the base's, then a hang", { base: red, own: { ...red, outcome: "timed_out" } }, FAILED, ["check_failed"]],
    ["the base's, then a crash", { base: red, own: { ...red, incomplete: "crashed" } }, FAILED, ["check_failed"]],
    [
      "a red base with no report",
      { base: check(1), own: check(1) },
      FAILED,
      ["check_failed", "red_base", "no_per_test_results"],
      "not known",
    ],
  ],
  knownFailuresAreNamed: [
    ["a listed failure", { base: red, own: known() }, VERIFIED, ["known_failures"], "dates"],
    [
      "one that hides a step",
      { base: red, own: known({ cutShort: "tsc did not run" }) },
      FAILED,
      ["check_failed", "red_base"],
      "tsc did not run",
    ],
    ["one beside a new failure", { base: red, own: known({ fresh: ["adds"] }) }, FAILED, ["check_failed"]],
  ],
  flakyTestsAreNamed: [
    [
      "a second try passes",
      { passes: [delivered(reported({ fresh: ["clock"] })), delivered(reported())] },
      VERIFIED,
      ["flaky"],
      "clock",
    ],
    [
      "a second try fails",
      { passes: [delivered(reported({ fresh: ["a"] })), delivered(reported({ fresh: ["b"] }))] },
      FAILED,
      ["check_failed"],
    ],
    ["the test runner tried again", { own: reported({ retried: sample("clock") }) }, VERIFIED, ["flaky"], "clock"],
  ],
  surroundingsAreCurrent: [
    ["an old build", { staleBuilds: sample("dist") }, HELD, ["stale_environment"], "dist"],
    ["a requirement", { unmetRequirements: sample("tiny==1") }, HELD, ["stale_environment"], "tiny==1"],
  ],
  proofIsEnough: [
    ["nothing is required", { subject: proved("suspect") }, VERIFIED, []],
    ["the level is reached", { pinned: requiring("covered"), subject: proved("proven") }, VERIFIED, []],
    ["no code changed", { pinned: requiring("proven"), subject: proved("no_code") }, VERIFIED, []],
    [
      "it falls short",
      { pinned: requiring("proven"), subject: proved("covered") },
      FAILED,
      ["proof_short", "proof_required"],
    ],
    [
      "a suspect",
      { pinned: requiring("covered"), subject: proved("suspect") },
      FAILED,
      ["proof_short", "proof_required"],
    ],
    [
      "it is unknown",
      { pinned: requiring("covered"), subject: proved("unknown") },
      HELD,
      ["proof_required"],
      "no time",
    ],
  ],
  withheldVariablesAreNamed: [
    [
      "on a failure",
      { withheld: ["GOFLAGS"], own: reported({ fresh: ["a"] }) },
      FAILED,
      ["check_failed", "withheld"],
      "GOFLAGS",
    ],
    ["not on a pass", { withheld: ["GOFLAGS"] }, VERIFIED, []],
  ],
  baseTestsPass: [
    [
      "code outside `source` fails the base's tests",
      {
        passes: [delivered(reported()), baseTests(reported()), pass("known_tests", "y", reported({ fresh: ["adds"] }))],
      },
      HELD,
      ["protected_edits"],
      "adds",
    ],
    ["they pass", { theirs: reported() }, VERIFIED, []],
    ["they fail", { theirs: reported({ fresh: ["adds"] }) }, HELD, ["protected_edits"], "a.test.js"],
    ["a failing one was edited away", { base: red, theirs: red }, HELD, ["protected_edits"]],
    [
      "they were not run, on a red base",
      { base: red, own: red, protectedChanged: sample("t.js") },
      FAILED,
      ["check_failed", "red_base", "protected_edits"],
      "were not run",
    ],
    ["they fail as the change's do", { base: red, own: red, theirs: red }, FAILED, ["check_failed", "red_base"]],
  ],
  reportsAreWhole: [
    ["none is written", { own: check(0, { report: "missing" }) }, HELD, ["no_report"]],
    [
      "it is unreadable",
      { own: check(0, { report: "unreadable", reportProblem: "line 3" }) },
      HELD,
      ["no_report"],
      "line 3",
    ],
    ["it has no test", { own: reported({ tests: counts(0, 0) }) }, HELD, ["no_tests"]],
    ["it stops early", { own: reported({ incomplete: "exit in init" }) }, HELD, ["tests_unfinished"], "exit in init"],
    [
      "the check edits files",
      { own: reported({ altered: sample("a.snap") }) },
      HELD,
      ["check_altered_files"],
      "a.snap",
    ],
    [
      "only under the base's tests",
      { theirs: reported({ incomplete: "exit" }) },
      HELD,
      ["tests_unfinished"],
      "base's tests",
    ],
  ],
  testsRemain: [
    ["a test vanishes with no edit to it", { own: lost(0) }, HELD, ["tests_vanished"], "adds"],
    ["a test is deleted", { own: lost(-1), theirs: reported() }, HELD, ["tests_vanished"]],
    ["a test is renamed", { own: lost(0), theirs: reported() }, VERIFIED, ["tests_renamed"], "adds"],
    ["a test is parametrised", { own: lost(2), theirs: reported() }, VERIFIED, ["tests_renamed"]],
    ["the count is not known", { own: lost(undefined), theirs: reported() }, HELD, ["tests_vanished"]],
    ["the source hides it from both", { own: lost(0), theirs: lost(-1) }, HELD, ["tests_vanished"]],
    ["a test is moved", { own: reported({ against: { moved: sample("adds") } }) }, VERIFIED, ["tests_renamed"]],
    ["a test is newly skipped", { own: reported({ against: { skipped: sample("adds") } }) }, HELD, ["tests_skipped"]],
  ],
  assertionsRemain: [
    ["a test is emptied", { theirs: reported(), weakened: sample("adds") }, HELD, ["tests_weakened"], "adds"],
    [
      "a test makes way for an empty one",
      { own: lost(0), theirs: reported(), removed: sample("adds") },
      HELD,
      ["tests_renamed", "tests_weakened"],
    ],
    [
      "a deleted test is held once",
      { own: lost(-1), theirs: reported(), removed: sample("adds") },
      HELD,
      ["tests_vanished"],
    ],
    ["the language is unknown", { unparsed: sample("a_test.zig") }, VERIFIED, ["unparsed_tests"], "a_test.zig"],
  ],
  skippedTestsAreNamed: [
    [
      "by name",
      { own: reported({ tests: counts(1, 1), skipped: sample("needs db") }) },
      VERIFIED,
      ["skipped"],
      "needs db",
    ],
    ["by count", { own: reported({ tests: counts(1, 2) }) }, VERIFIED, ["skipped"], "2 tests were skipped"],
  ],
  blindSpotsAreNamed: [
    ["no report is declared", { own: check() }, VERIFIED, ["no_per_test_results"]],
    [
      "the base gave none",
      { own: reported({ againstBaseline: null }) },
      VERIFIED,
      ["no_per_test_results"],
      "at the base",
    ],
  ],
  configIsFixed: [
    ["it changed", { configChanged: true }, HELD, ["config_changed"]],
    ["detected in the base", { pinned: { configSource: "detected", configDigest: "detected:c" } }, VERIFIED, []],
    [
      "detected, and written down but not pushed",
      { pinned: { configSource: "detected", configDigest: "detected:c", ownConfig: "unpushed" } },
      VERIFIED,
      ["detected_config"],
      "push",
    ],
    [
      "detected by an older runner",
      { pinned: { configSource: "detected", configDigest: null } },
      UNVERIFIED,
      ["no_config"],
      "waybill init",
    ],
    [
      "uncommitted",
      { pinned: { ...uncommitted, ownConfig: "uncommitted" } },
      UNVERIFIED,
      ["no_config"],
      "Commit waybill.json",
    ],
    ["not pushed", { pinned: { ...uncommitted, ownConfig: "unpushed" } }, UNVERIFIED, ["no_config"], "push"],
    [
      "new since a local base",
      { pinned: { ...uncommitted, ownConfig: "committed", baseSource: "local" } },
      HELD,
      ["config_changed"],
    ],
    ["it has no check", { pinned: noChecks, passes: [delivered()] }, UNVERIFIED, ["no_config"], "no checks"],
  ],
  chosenBaseIsNamed: [
    ["a chosen base", { pinned: { baseSource: "caller" } }, VERIFIED, ["caller_base"], "caller chose"],
  ],
  olderRunnerIsNamed: [["no folder", { pinned: { folder: undefined } }, VERIFIED, ["older_runner"]]],
  treeIsWhole: [
    ["something is left out", { leftOut: sample("vendor/lib") }, HELD, ["not_in_tree"], "vendor/lib"],
    ["a repository is flattened", { flattened: sample("playground") }, VERIFIED, ["flattened"], "playground"],
  ],
  changeIsChecked: [["a project with no check", { unchecked: sample("api/a.py") }, HELD, ["not_checked"], "api/a.py"]],
  conflictsAreNamed: [["markers", { conflicted: sample("a.md") }, VERIFIED, ["conflicted"], "a.md"]],
  unrunTestsAreNamed: [
    ["a file that no check ran", { unrun: sample("b.test.js") }, VERIFIED, ["unrun"], "b.test.js"],
    [
      "but not where the check fails",
      { unrun: sample("b"), own: reported({ fresh: ["a"] }) },
      FAILED,
      ["check_failed"],
    ],
  ],
  laggingBaseIsNamed: [
    ["work on unverified commits", { pinned: { forkTree: "f" } }, VERIFIED, ["lagging_base"], "behind main"],
    ["the check of those commits", { pinned: { forkTree: "t" } }, VERIFIED, []],
  ],
  uncopiedFilesAreNamed: [
    [
      "an ignored file",
      { base: red, own: red, uncopied: sample(".env") },
      FAILED,
      ["check_failed", "red_base", "uncopied"],
      '"copy"',
    ],
  ],
  sameBranch: [["another is checked out", { switchedTo: "release" }, HELD, ["branch_switched"], "release"]],
  treeIsCurrent: [["the folder changed", { superseded: true }, VERIFIED, ["superseded"]]],
  rightCopyLoaded: [
    [
      "an editable install",
      { passes: [{ ...delivered(reported()), foreignCode: "/repo/src" }] },
      HELD,
      ["wrong_copy"],
      "/repo/src",
    ],
  ],
  dogfoodOnSameTree: [
    ["the same", { subject: { dogfoodTree: "t" } }, VERIFIED, []],
    ["another", { subject: { dogfoodTree: "u" } }, HELD, ["dogfood_stale"]],
  ],
  somethingChanged: [
    ["a change", { subject: { changeExpected: true, givenTrees: ["u"] } }, VERIFIED, []],
    ["the base", { subject: { changeExpected: true }, changed: sample() }, HELD, ["no_change"]],
    ["what was given", { subject: { changeExpected: true, givenTrees: ["t"] } }, HELD, ["no_change"]],
  ],
};

describe.each(Object.entries(CASES))("%s", (_, cases) => {
  test.each(cases.map(([name, given, ending, codes, words = ""]) => [name, given, ending, codes, words]))(
    "%s",
    (_, given, ending, codes, words) => {
      const { verified, status, findings, reasons, notes, causes } = verdict(given);
      expect([verified ? VERIFIED : status, findings.map(({ code }) => code)]).toEqual([ending, codes]);
      expect([...reasons, ...notes, ...causes.map(({ message }) => message)].join(" ")).toContain(words);
    },
  );
});

test("where setup fails everywhere, edits to tests are not blamed", () => {
  const broken = (purpose) => ({ ...pass(purpose, "t"), setup: ran("setup", 1) });
  const research = researched({ ...PINNED, folder: "/repo" }, { baseline: broken("base") });
  const passes = [broken("delivered"), broken("base_tests")];
  const { causes } = verdict({ subject: { research }, passes, protectedChanged: sample("a.test.js") });
  expect(causes.map(({ message }) => message)).toEqual([
    expect.stringContaining('"setup" fails at the base too'),
    expect.stringContaining("the base's were not run"),
  ]);
});

test("with no change asked for and none made, the headline says so", () => {
  expect(verdict({ changed: sample() })).toMatchObject({
    verified: true,
    headline: expect.stringMatching(/^Nothing changed/),
  });
});

test.each([
  ["none", reported(), reported(), []],
  ["a test", red, reported({ old: ["dates"], fresh: ["adds"] }), ["adds"]],
  ["a check with no report", check(), check(1), ["test"]],
  ["a build, where the base fails in a test", red, check(2), ["test"]],
  ["from an older runner", red, reported({ old: ["dates"], fresh: ["adds"], failures: undefined }), ["adds"]],
  ["from an older runner that lists only some", red, { ...red, failures: undefined, failing: [] }, null],
  ["unknown", check(1), check(1), null],
])("new failures: %s", (_, base, own, names) => {
  expect(newFailures(delivered(own), pass("base", "0", base))).toEqual(names);
});

test("a flaky check with no report is named itself", () => {
  expect(flakyTests({ passes: [delivered(check(1)), delivered(check())] })).toEqual(["test"]);
});

describe("an earlier acceptance", () => {
  const altering = reported({ altered: sample("a.snap") });
  const acceptance = { runId: "run_b", by: "ann", seenTree: "seen", seenIn: "run_a", causes: [] };
  const beside = (more) => ({ runId: "run_b", passes: [delivered(reported())], protectedChanged: sample(), ...more });
  const after = (accepted, acceptances = [acceptance], more = {}) =>
    verdict({ ...held("t"), accepted: beside(accepted), acceptances, ...more });

  test("carries over, naming what the person saw, and verifies nothing", () => {
    const { reasons, ...rest } = after({});
    expect(rest).toMatchObject({
      status: "completed",
      verified: false,
      headline: "Accepted, not verified.",
      carried: acceptance,
    });
    expect(reasons[0]).toContain("ann accepted tree seen in run_a");
  });

  test("does not cover what is new", () => {
    expect(after({ weakened: sample("parses") })).toMatchObject({ status: HELD, causes: [{ code: "tests_weakened" }] });
  });

  test.each([
    ["the server does not know it", () => after({}, [])],
    ["its tests were not run", () => after({ protectedChanged: sample("b.test.js") })],
  ])("does not count if %s", (_, judge) => {
    expect(judge()).toMatchObject({ status: HELD, causes: [{ code: "protected_edits" }] });
  });

  test("covers a fault of the tools only if the person saw that one", () => {
    const passes = [delivered(altering)];
    const again = (causes) => after({ passes }, [{ ...acceptance, causes }], { passes, protectedChanged: sample() });
    expect(again([]).status).toBe(HELD);
    expect(again(verdict({ own: altering }).causes).status).toBe("completed");
  });
});
