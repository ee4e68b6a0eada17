import { existsSync, rmSync, utimesSync } from "node:fs";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { Sandbox } from "../support/sandbox.mjs";
import { ADDS, EMPTY, HEADER, NODE_TEST, shopRepo } from "../support/shop.mjs";
import { GET, RUN } from "../support/slug.mjs";

const sandbox = new Sandbox();
let server, call;
beforeAll(async () => {
  server = await sandbox.up({ data: "home/.local/state/waybill/data" });
  ({ call } = await server.connect(server.adminToken));
});
afterAll(() => sandbox.close());

const TESTS = "test/total.test.js";
const has = (text) => expect.stringContaining(text);
const checking = (command) => ({ checks: [{ name: "test", command, junit: "junit.xml" }] });

describe("tests cannot be disarmed", () => {
  test("by a fixture, in a configuration with or without `source`", async () => {
    for (const source of [["src/**"], undefined]) {
      const reads =
        'import fs from "node:fs";\nconst [[given, sum]] = JSON.parse(fs.readFileSync("fixtures/cases.json"));\n';
      const repo = shopRepo(sandbox, {
        config: { source },
        files: {
          "fixtures/cases.json": [[[1, 2], 3]],
          [TESTS]: `${HEADER}${reads}test("adds", () => assert.equal(total(given), sum));\n`,
        },
      });
      repo.breakCode();
      repo.write("fixtures/cases.json", [[[1, 2], -3]]);
      expect(await sandbox.check(repo)).toMatchObject({ code: 3, causes: ["protected_edits"] });
    }
  });

  test("by breaking code that `source` does not list", async () => {
    const repo = shopRepo(sandbox, { config: { source: ["lib/**"] } });
    repo.breakCode();
    repo.weaken();
    expect(await sandbox.check(repo)).toMatchObject({ code: 3, causes: ["protected_edits"] });
  });

  test.each([
    ["an edited test", (repo) => repo.weaken()],
    ["a new file among the tests", (repo) => repo.write("test/patch.js", "globalThis.sign = -1;\n")],
  ])("by breaking code that looks like harness, behind %s", async (_, hide) => {
    const tests = `${HEADER}await import("./patch.js").catch(() => {});\n${ADDS}`;
    const repo = shopRepo(sandbox, { before: "node -c src/total.js && ", files: { [TESTS]: tests } });
    repo.edit("src/total.js", "sum + price", "sum - price * (globalThis.sign ?? 1)");
    hide(repo);
    expect(await sandbox.check(repo)).toMatchObject({ code: 3, summary: expect.stringContaining("With the tests as") });
  });

  test("in a folder of any name", async () => {
    const script = "app/(shop)/[id]/gate/run.sh";
    const repo = sandbox.repo("odd", {
      [script]: "test ! -e broken",
      "waybill.json": { checks: [{ name: "test", command: `sh '${script}'` }], protect: ["app/(shop)/[id]/gate/**"] },
    });
    repo.write("broken", "");
    repo.write(script, "true");
    expect((await sandbox.check(repo)).causes).toEqual(["protected_edits"]);
  });
});

describe("the same tree gets the same verdict", () => {
  test("whatever an earlier check left under node_modules, or running", async () => {
    const pidFile = sandbox.path("daemon.pid");
    const daemon = `require("fs").writeFileSync("${pidFile}", "" + require("child_process").spawn("sleep", ["7301"], { detached: true, stdio: "ignore" }).pid); process.exit()`;
    const repo = sandbox.repo("leftovers", {
      ".gitignore": "node_modules\n",
      "src/run.sh": `touch node_modules/dep/planted; node -e '${daemon}'`,
      "waybill.json": { checks: [{ name: "test", command: "sh src/run.sh" }], setup: "mkdir -p node_modules/dep" },
    });
    expect((await sandbox.check(repo)).code).toBe(0);
    repo.write(
      "src/run.sh",
      `test -e node_modules/dep/planted || ps -o args= -p $(cat ${pidFile}) | grep -x "sleep 7301"`,
    );
    expect((await sandbox.check(repo)).code).toBe(1);
  });

  test("though the base was once checked with its database down", async () => {
    const down = sandbox.write("database-down", "");
    const needsDatabase = `import fs from "node:fs";\nif (fs.existsSync("${down}")) throw new Error("No database");\n`;
    const generated = 'for (const n of [1, 2]) test("stores " + n, () => assert.ok(total([n])));\n';
    const repo = shopRepo(sandbox, { files: { "test/db.test.js": HEADER + needsDatabase + generated } });
    expect((await sandbox.check(repo)).code).toBe(1);
    rmSync(down);
    repo.edit("test/db.test.js", "[1, 2]", "[1]");
    expect((await sandbox.check(repo)).causes).toEqual(["tests_vanished", "tests_weakened"]);
  });

  test("dogfood evidence is from the tree that was verified", async () => {
    const repo = shopRepo(sandbox, { config: { dogfood: "cat src/word.txt", allow: ["sh -c *"] } });
    await sandbox.runner(server, repo);
    repo.write("src/word.txt", "before");
    const commands = [{ label: "t", command: "sh -c 'echo after > src/word.txt'", phase: "test" }];
    const run = await call(RUN, { goal: "x", cwd: repo.dir, implementation: { commands } });
    expect(run).toMatchObject({ verification: { verified: true }, dogfood: { output: has("after") } });
  });

  test("a test that skips itself is named, and a failing todo fails nothing", async () => {
    const more =
      'test("stores", { skip: !process.env.DATABASE }, () => {});\ntest.todo("rounds", () => assert.fail());\n';
    const run = await sandbox.check(shopRepo(sandbox, { files: { [TESTS]: HEADER + ADDS + more } }));
    expect(run).toMatchObject({ code: 0, summary: expect.stringMatching(/^Nothing changed.*skipped: stores/) });
  });
});

test("the headline names new tests that no check ran, and conflict markers", async () => {
  const repo = shopRepo(sandbox);
  repo.write("src/new.test.js", `${HEADER}test("add", () => assert.fail());\n`);
  repo.write("test/more.test.js", `${HEADER}test("is run", () => assert.equal(total([5]), 5));\n`);
  repo.write("README.md", `${"<".repeat(7)} HEAD\na\n=======\nb\n${">".repeat(7)} work\n`);
  repo.write("NOTES.md", "Heading\n=======\n");
  expect((await sandbox.check(repo)).summary).toContain(
    "No check ran the new tests in src/new.test.js. Conflict markers are left in README.md.",
  );
});

test("a copied build must be as new as the change", async () => {
  const tests = (HEADER + ADDS).replace("../src/", "../dist/");
  const repo = shopRepo(sandbox, { config: { copy: ["dist"] }, files: { ".gitignore": "dist\n", [TESTS]: tests } });
  const build = () => repo.write("dist/total.js", repo.read("src/total.js"));
  utimesSync(build(), 1, 1);
  repo.breakCode();
  expect(await sandbox.check(repo)).toMatchObject({ code: 3, causes: ["stale_environment"] });
  build();
  expect(await sandbox.check(repo)).toMatchObject({ code: 1 });
});

test("a test file that does not load is shown with the reason", async () => {
  const repo = shopRepo(sandbox, { config: null });
  repo.write("src/total.js", 'export { total } from "./absent.js";\n');
  expect((await sandbox.cli(["check"], { cwd: repo.dir })).stdout).toContain("absent.js");
});

test("a failed setup is shown with its command and output", async () => {
  const repo = shopRepo(sandbox, { config: { setup: "echo no regis''try; false" } });
  const { stdout } = await sandbox.cli(["check"], { cwd: repo.dir });
  expect(stdout).toMatch(/"setup" fails at the base too.*│ echo no.*│ no registry/s);
});

test("a new source folder is verified where `source` was detected, and named where it was written", async () => {
  const [detected, written] = [shopRepo(sandbox, { config: null }), shopRepo(sandbox)];
  for (const repo of [detected, written]) {
    repo.write("utils/total.js", repo.read("src/total.js"));
    repo.write("src/total.js", 'export { total } from "../utils/total.js";\n');
  }
  expect(await sandbox.check(detected)).toMatchObject({ code: 0 });
  expect((await sandbox.check(written)).verification).toMatchObject({
    checks: [{ passed: true, withBaseTests: { passed: false } }],
    notes: [expect.stringMatching(/"source".*utils\/total\.js/)],
  });
});

test("a guided run that reverts everything ends with no change, and teaches nothing", async () => {
  const repo = shopRepo(sandbox);
  await sandbox.runner(server, repo);
  const { runId } = await call(RUN, { goal: "x", cwd: repo.dir, mode: "guided", research: { findings: [] }, plan: {} });
  repo.breakCode();
  expect((await call("submit_delivery_stage", { runId, stage: "implement" })).attempt).toBe(2);
  repo.reset();
  expect(await call("submit_delivery_stage", { runId, stage: "implement" })).toMatchObject({
    status: "needs_attention",
    verification: { verified: false, causes: [{ code: "no_change" }] },
    learning: { recorded: [] },
  });
});

test.each([
  ["discards what was uncommitted", (repo) => repo.touch(), {}],
  ["says that its checks fail", () => {}, { checksPass: false }],
])("so does one on a branch with earlier work, that %s", async (_, prepare, account) => {
  const repo = shopRepo(sandbox);
  repo.git("checkout", "-qb", "work");
  repo.touch();
  repo.commit();
  prepare(repo);
  await sandbox.runner(server, repo);
  const { runId } = await call(RUN, { goal: "x", cwd: repo.dir, mode: "guided", research: { findings: [] }, plan: {} });
  repo.git("checkout", ".");
  const { verification } = await call("submit_delivery_stage", { runId, stage: "implement", ...account });
  expect(verification).toMatchObject({ verified: false, causes: [{ code: "no_change" }] });
});

describe("a red base", () => {
  const files = { [TESTS]: `${HEADER}${ADDS}test("rounds", () => assert.equal(total([0.1, 0.2]), 0.3));\n` };

  test("says which failures are new, and with none a person can accept", async () => {
    const repo = shopRepo(sandbox, { files });
    repo.touch();
    const old = await sandbox.check(repo);
    expect(old).toMatchObject({ code: 1, verification: { newFailures: [] } });
    repo.breakCode();
    const worse = await sandbox.check(repo);
    expect(worse).toMatchObject({ code: 1, causes: [], verification: { newFailures: ["adds"] } });
    expect((await sandbox.decide("accept", worse)).code).toBe(2);
    expect((await sandbox.decide("accept", old)).json()).toMatchObject({ verification: { acceptedBy: "owner" } });
  });

  test("forgives a known failure only where the base has it", async () => {
    const repo = shopRepo(sandbox, { files, config: { ...checking(NODE_TEST), knownFailures: ["rounds", "adds"] } });
    repo.touch();
    expect(await sandbox.check(repo)).toMatchObject({ code: 0, summary: has("Known failures") });
    repo.breakCode();
    expect(await sandbox.check(repo)).toMatchObject({ code: 1, verification: { newFailures: ["adds"] } });
  });

  test("nor for a namesake in another file, and a name may hold quotes", async () => {
    const testOf = (input, want) => `${HEADER}test('takes "signs"', () => assert.equal(total(${input}), ${want}));\n`;
    const repo = shopRepo(sandbox, {
      config: { knownFailures: ['takes "signs"'] },
      files: { "test/a.test.js": testOf("[-1]", 1), "test/b.test.js": testOf("[-2]", -2) },
    });
    repo.touch();
    expect(await sandbox.check(repo)).toMatchObject({ code: 0 });
    repo.edit("src/total.js", "sum + price", "sum + Math.abs(price)");
    expect(await sandbox.check(repo)).toMatchObject({ code: 1, verification: { newFailures: ['takes "signs"'] } });
  });

  test("offers no knownFailures for a file that does not load", async () => {
    const { summary } = await sandbox.check(shopRepo(sandbox, { files: { "test/b.test.js": 'import "absent";' } }));
    expect(summary).toMatch(/cannot forgive.*test\/b\.test\.js failed as a whole/);
  });

  test("names the ignored files that scratch lacks", async () => {
    const reads = `${HEADER}import { readFileSync } from "node:fs";\ntest("reads", () => readFileSync("rates.json"));\n`;
    const repo = shopRepo(sandbox, { files: { ".gitignore": "rates.json\n*.log\n", "test/rates.test.js": reads } });
    repo.write("rates.json", "{}");
    repo.write("other.log", "");
    expect((await sandbox.check(repo)).verification.notes).toEqual([
      expect.stringMatching(/such as rates\.json\. .*"copy"/),
    ]);
  });

  test("and never where it hides a later step", async () => {
    const config = { ...checking(`${NODE_TEST} && node --check src/other.js`), knownFailures: ["rounds"] };
    const repo = shopRepo(sandbox, { files, config });
    repo.write("src/other.js", "not ( JavaScript");
    expect((await sandbox.check(repo)).code).toBe(1);
  });
});

describe("a failing test that the change did not edit", () => {
  test("is tried once more, and named if it then passes", async () => {
    const once = sandbox.path("failed-once");
    const flaky = `import fs from "node:fs";\ntest("connects", () => {
      if (!fs.existsSync("src/new.js") || fs.existsSync("${once}")) return;
      fs.writeFileSync("${once}", "");
      assert.fail("Timed out");\n});\n`;
    const repo = shopRepo(sandbox, { files: { [TESTS]: HEADER + ADDS + flaky } });
    repo.write("src/new.js", "");
    expect(await sandbox.check(repo)).toMatchObject({
      code: 0,
      summary: has("connects"),
      verification: { flaky: ["connects"] },
    });
    expect(existsSync(once)).toBe(true);
  });

  test("still fails if the change pollutes it, and a new test gets no second try", async () => {
    const repo = shopRepo(sandbox);
    repo.write(
      "src/total.js",
      "let sum = 0;\nexport const total = (all) => all.reduce((_, one) => (sum += one), sum);\n",
    );
    expect(await sandbox.check(repo)).toMatchObject({ code: 1, verification: { flaky: [] } });
    expect(repo.runs()).toBe(3);
    repo.reset();
    repo.write(TESTS, `${repo.read(TESTS)}test("new", () => assert.fail());\n`);
    expect((await sandbox.check(repo)).code).toBe(1);
    expect(repo.runs()).toBe(4);
  });
});

describe("edits to tests", () => {
  let repo;
  beforeAll(() => {
    repo = shopRepo(sandbox);
  });
  const table =
    'for (const [given, sum] of [[[1, 2], 3], [[], 0]]) test("sums to " + sum, () => assert.equal(total(given), sum));\n';
  test.each([
    ["renamed", { [TESTS]: HEADER + ADDS.replace("adds", "sums") + EMPTY }, []],
    ["moved", { [TESTS]: HEADER + ADDS, "test/empty.test.js": HEADER + EMPTY }, []],
    ["parametrised", { [TESTS]: HEADER + table }, []],
    ["emptied", { [TESTS]: `${HEADER}test("adds", () => {});\n${EMPTY}` }, ["tests_weakened"]],
    ["swapped for a trivial one", { [TESTS]: `${HEADER}test("other", () => {});\n${EMPTY}` }, ["tests_weakened"]],
  ])("%s", async (_, files, causes) => {
    repo.reset();
    for (const [path, content] of Object.entries(files)) repo.write(path, content);
    expect(await sandbox.check(repo)).toMatchObject({ code: causes.length ? 3 : 0, causes });
  });
});

test("an acceptance carries over to what is not new, and a rejection ends a run", async () => {
  const repo = shopRepo(sandbox);
  repo.git("checkout", "-qb", "refunds");
  repo.breakCode();
  repo.weaken();
  const seen = await sandbox.check(repo);
  await sandbox.decide("accept", seen);
  const { tree } = seen.verification;

  repo.touch();
  repo.write(TESTS, `${repo.read(TESTS)}test("one", () => assert.equal(total([1]), -1));\n`);
  const later = await sandbox.check(repo);
  expect(later).toMatchObject({ code: 3, status: "completed", verification: { verified: false, acceptedTree: tree } });
  expect(later.summary).toMatch(new RegExp(`^Accepted, not verified.*${tree.slice(0, 12)}`));

  repo.edit("src/total.js", "sum - price", "sum - 2 * price");
  repo.write(TESTS, repo.read(TESTS).replace("-3)", "-6)").replace("-1)", "-2)"));
  const held = await sandbox.check(repo);
  expect(held).toMatchObject({ status: "needs_attention", causes: ["protected_edits"] });
  expect((await sandbox.cli(["reject", held.runId])).code).toBe(2);
  expect((await sandbox.decide("reject", held)).json()).toMatchObject({ verification: { rejectedBy: "owner" } });
  expect((await sandbox.decide("accept", held)).code).toBe(2);
  expect((await call(GET, { runId: held.runId })).status).toBe("failed");
});

test("an acceptance of work that was abandoned has no part in a later verdict", async () => {
  const repo = shopRepo(sandbox, { files: { "tools/a.js": "" } });
  repo.breakCode();
  repo.weaken();
  await sandbox.decide("accept", await sandbox.check(repo));
  repo.reset();
  repo.write("tools/a.js", repo.read("src/total.js"));
  repo.write("src/total.js", 'export { total } from "../tools/a.js";\n');
  const { summary } = await sandbox.check(repo);
  expect(summary).toContain("protected paths (tools/a.js)");
  expect(summary).not.toContain("accepted");
});
