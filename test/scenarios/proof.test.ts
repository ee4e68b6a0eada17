import { once } from "node:events";
import { existsSync, readFileSync, rmSync } from "node:fs";
import { connect, createServer } from "node:net";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { linesOf, Sandbox, until } from "../support/sandbox.mjs";
import { ADDS, HEADER, shopRepo } from "../support/shop.mjs";
import { GET, RUN } from "../support/slug.mjs";

const sandbox = new Sandbox();
let server, call;
beforeAll(async () => {
  server = await sandbox.up({ data: "home/.local/state/waybill/data" });
  ({ call } = await server.connect(server.adminToken));
});
afterAll(() => sandbox.close());

const [CODE, TESTS] = ["src/total.js", "test/total.test.js"];
const has = (text) => expect.stringContaining(text);
const totalWith = (...lines) =>
  `export function total(prices) {\n${lines.map((line) => `  ${line}\n`).join("")}  return prices.reduce((sum, price) => sum + price, 0);\n}\n`;
const GUARD = "if (!prices) return 0;";
const NEEDS_GUARD = 'test("takes nothing", () => assert.equal(total(), 0));\n';

function shop(options = {}) {
  const repo = shopRepo(sandbox, { ...options, files: { [CODE]: totalWith(), ...options.files } });
  return {
    ...repo,
    change: (...lines) => repo.write(CODE, totalWith(...lines)),
    addTest: (text) => repo.write(TESTS, repo.read(TESTS) + text),
    async prove(...args) {
      const run = await sandbox.check(repo, args);
      return { ...run, proof: run.verification.proof };
    },
  };
}

describe("the level", () => {
  test("of a fix with its test leads the summary, names a line that no test notices, and is signed", async () => {
    const repo = shop();
    repo.change(GUARD, "if (prices.length > 99) return -1;");
    repo.addTest(NEEDS_GUARD);
    const run = await repo.prove();
    const survivor = { path: CODE, line: 3, change: "no test fails when the check on line 3 is never true" };
    expect(run.proof).toMatchObject({
      level: "proven",
      tests: ["takes nothing"],
      survivors: [survivor],
      tried: 2,
      possible: 2,
    });
    expect(run.summary).toMatch(
      /^Proven: 1 test fails without this change\. 1 changed line is not tested: src\/total\.js: no test/,
    );
    const receipts = sandbox.write("proven.json", (await server.cli(["receipts", run.runId])).stdout);
    const verify = (...args) => sandbox.cli(["verify", receipts, ...args], { cwd: repo.dir });
    expect((await verify("--json", "--require", "proven")).json()).toMatchObject({
      ok: true,
      seal: { proof: run.proof },
    });
    expect((await verify("--markdown")).stdout).toContain(
      "+  if (prices.length > 99) return -1;\n! ^ Not tested: no test fails",
    );
  });

  test("of a refactoring is covered, and of untested work scores lower", async () => {
    const repo = shop();
    repo.edit(CODE, "sum + price", "price + sum");
    const covered = await repo.prove();
    expect(covered.proof).toMatchObject({ level: "covered", tests: [], survivors: [], tried: 1 });
    repo.change(GUARD);
    const untested = await repo.prove();
    expect(untested).toMatchObject({ code: 0, proof: { level: "untested" }, verification: { verified: true } });
    expect(untested.judge.overallScore).toBeLessThan(3.5);
    expect(covered.judge.overallScore).toBeGreaterThan(4);
  });

  test("needs no run where no code changed, or the check is quick, or it is red", async () => {
    const repo = shop();
    expect((await repo.prove()).proof.level).toBe("unchanged");
    repo.touch();
    expect((await repo.prove()).proof.level).toBe("no_code");
    repo.change(GUARD);
    expect((await repo.prove("--quick")).proof).toMatchObject({ level: "unknown", reason: has("quick") });
    repo.breakCode();
    expect((await repo.prove()).proof).toMatchObject({ level: "unknown", reason: "A check fails." });
    // The base, the four trees, and a second try of the red one.
    expect(repo.runs()).toBe(6);
  });

  test("of a quick pass does not answer a full check", async () => {
    const repo = shop();
    repo.change(GUARD);
    await repo.prove("--quick");
    expect(await repo.prove()).toMatchObject({ reused: false, proof: { level: "untested" } });
    expect(await repo.prove("--quick")).toMatchObject({ reused: true, proof: { level: "untested" } });
  });

  test("is unknown when time runs out, and says so", async () => {
    const repo = shop({ config: { proofBudgetMs: 1 } });
    repo.edit(CODE, "sum + price", "price + sum");
    expect((await repo.prove()).proof).toMatchObject({
      level: "unknown",
      tried: 0,
      possible: 1,
      reason: has("proofBudgetMs"),
    });
  });

  test("does not lead the summary of a hold, whose edit and failure `show` gives", async () => {
    const repo = shop();
    repo.breakCode();
    repo.weaken();
    const run = await repo.prove();
    expect(run).toMatchObject({
      code: 3,
      summary: expect.stringMatching(/^Needs attention/),
      proof: { level: "proven" },
    });
    const { stdout } = await server.cli(["show", run.runId]);
    expect(stdout).toMatch(
      /- {2}assert.equal\(total\(\[1, 2\]\), 3\);\n.*\+ {2}assert.*-3\);.*under the base's tests:\n\n {2}┌ adds.*Source:/s,
    );
    const receipts = sandbox.write("held.json", (await server.cli(["receipts", run.runId])).stdout);
    expect(await sandbox.cli(["verify", receipts, "--require", "proven"])).toMatchObject({
      code: 1,
      stdout: has("not verified"),
    });
    const payloads = JSON.parse(readFileSync(receipts)).receipts.map(({ payload }) => atob(payload));
    expect(payloads.join()).not.toContain("prices.reduce");
  });
});

describe("a test that only fails to import", () => {
  const DOUBLE = "export function double(price) {\n  return 2 * price;\n}\n";
  const withNewModule = (assertion) => {
    const repo = shop();
    repo.write("src/double.js", DOUBLE);
    repo.write(
      "test/double.test.js",
      `${HEADER}import { double } from "../src/double.js";\ntest("doubles", () => ${assertion});\n`,
    );
    return repo.prove();
  };

  test("counts once it kills a mutant", async () => {
    expect((await withNewModule("assert.equal(double(2), 4)")).proof).toMatchObject({
      level: "proven",
      tests: ["doubles"],
    });
    expect((await withNewModule("assert.ok(double)")).proof).toMatchObject({
      level: "untested",
      reason: has("import"),
    });
  });

  test.each([
    ["asks only whether a function is there", 'assert.equal(typeof shop.fee, "function")'],
    ["asserts nothing", "shop.fee({ weight: { kg: 1 } })"],
  ])("does not count if it %s", async (_, body) => {
    const repo = shop();
    repo.write(
      CODE,
      `${totalWith()}export function fee(order) {\n  const weight = order.weight;\n  return 2 * weight.kg;\n}\n`,
    );
    repo.addTest(`import * as shop from "../src/total.js";\ntest("fee", () => { ${body}; });\n`);
    expect((await repo.prove()).proof).toMatchObject({ level: "untested", tests: [] });
  });

  test("does not count if it is old", async () => {
    const repo = shop();
    repo.git("mv", CODE, "src/sum.js");
    repo.edit(TESTS, "src/total.js", "src/sum.js");
    expect((await repo.prove()).proof).toMatchObject({ level: "covered", tests: [] });
  });
});

test.each([1, 2, 3, 4])("a test that fails on run %i alone proves nothing", async (failing) => {
  const repo = shop();
  const log = sandbox.path(`flaky-${failing}`);
  repo.change(GUARD);
  repo.addTest(`import fs from "node:fs";
    test("luck", () => { fs.appendFileSync("${log}", "x"); assert.notEqual(fs.statSync("${log}").size, ${failing}); });\n`);
  expect((await repo.prove()).proof).toMatchObject({ level: expect.stringMatching(/untested|unknown/), tests: [] });
});

test("a mutant that only a flaky test notices is no survivor", async () => {
  const seen = sandbox.path("seen");
  const limits = `import fs from "node:fs";
    test("limits", () => {
      assert.equal(total([-1]), -1);
      // It notices the first mutant once, and never again.
      if (fs.existsSync("${seen}") || !fs.readFileSync("src/total.js", "utf8").includes("99) && false")) return;
      fs.writeFileSync("${seen}", "");
      assert.fail();
    });\n`;
  const repo = shop({ files: { [TESTS]: HEADER + ADDS + limits } });
  repo.change("if (prices.length > 99) return 0;", "if (prices[0] < 0) return -1;", "if (prices[0] < 0) return 0;");
  expect((await repo.prove()).proof).toMatchObject({
    survivors: [{ line: 2 }, { line: 4 }],
    reason: has("It is not known whether a test notices src/total.js:3."),
  });
});

test("a linter's objection is no kill, a loop is one, and logging has no mutant", async () => {
  const repo = shop({ before: "! grep -q false src/total.js && " });
  repo.change(GUARD, "console.error(prices.length + 1);");
  expect((await repo.prove()).proof).toMatchObject({ level: "untested", possible: 1, tried: 0 });

  const looping = shop();
  looping.write(
    CODE,
    "export function total(prices) {\n  let [sum, at] = [0, 0];\n  while (at < prices.length) {\n    sum += prices[at];\n    at++;\n  }\n  return sum;\n}\n",
  );
  const { proof, runId } = await looping.prove();
  expect(proof).toMatchObject({ level: "covered", survivors: [] });
  expect((await server.cli(["logs", runId])).stdout).toContain(
    "src/total.js:5: the statement here is left out: killed by a timeout",
  );
});

test("code that fills the memory without the change is ended before its time is up", async () => {
  const filled = sandbox.path("filled");
  // It stops by itself at 4 GiB, so that the test is safe where the limit fails.
  const hoard = `import { writeFileSync } from "node:fs";
    export function hoard() {
      const kept = [];
      while (kept.length < 64) {
        kept.push(Buffer.alloc(2 ** 26, 1));
        Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 30);
      }
      writeFileSync("${filled}", "");
    }\n`;
  const hoarding = `import { hoard } from "./hoard.js";\n${totalWith("if (!prices) hoard();")}`;
  // The slow step leaves it more time than it needs.
  const repo = shop({ before: "sleep 2 && ", files: { "src/hoard.js": hoard, [CODE]: hoarding } });
  repo.change(GUARD);
  repo.addTest(NEEDS_GUARD);
  expect((await repo.prove()).proof.level).toBe("proven");
  expect(existsSync(filled)).toBe(false);
});

test("a mutant survives if the tests that would notice it vanish with it", async () => {
  const table = `${HEADER}import { CASES } from "../src/cases.js";\nfor (const n of CASES) test(\`case \${n}\`, () => assert.ok(n));\n${ADDS}`;
  const repo = shop({ files: { "src/cases.js": "export const CASES = [1];\n", "test/table.test.js": table } });
  repo.write("src/cases.js", "export const CASES = [1];\nCASES.push(2);\n");
  expect((await repo.prove()).proof).toMatchObject({
    level: "untested",
    survivors: [{ path: "src/cases.js", line: 2 }],
    reason: null,
  });
});

test("a language without a parser, and a check without a report, can be proven", async () => {
  const repo = sandbox.repo("shell", {
    "greet.sh": 'echo "hi $1"\n',
    "tests/run.sh": '[ "$(sh greet.sh a)" = "hi a" ]\n',
    "waybill.json": { checks: [{ name: "test", command: "sh -e tests/run.sh" }] },
  });
  repo.write("greet.sh", '[ -n "$1" ] || set -- you\necho "hi $1"\n');
  expect((await sandbox.check(repo)).verification.proof).toMatchObject({ level: "untested", reason: has("greet.sh") });
  repo.write("tests/run.sh", `${repo.read("tests/run.sh")}[ "$(sh greet.sh)" = "hi you" ]\n`);
  expect((await sandbox.check(repo)).verification.proof).toMatchObject({ level: "proven", tests: ["test"] });
});

test("a script of plain assertions can prove a change", async () => {
  const repo = shop();
  repo.change(GUARD);
  repo.write("test/script.test.js", `${HEADER.replace(/.*node:test.*/, "")}assert.equal(total(), 0);\n`);
  expect((await repo.prove()).proof).toMatchObject({ level: "proven", tests: ["test/script.test.js"] });
});

test("source goes to a server that is not on a loopback address only if waybill.json allows it", async () => {
  const { host, port } = new URL(server.url);
  const proxy = createServer((client) => {
    const upstream = connect(port, "127.0.0.1").on("error", () => {});
    client.once("data", (head) => {
      upstream.write(`${head}`.replace(/^host: .*/im, `Host: ${host}`));
      client
        .on("error", () => {})
        .pipe(upstream)
        .pipe(client);
    });
  });
  await once(proxy.listen(0, "127.0.0.1").unref(), "listening");
  // The same server, by an address that does not say so.
  const WAYBILL_URL = `http://[::ffff:7f00:1]:${proxy.address().port}`;
  for (const shareSource of [undefined, true]) {
    const repo = shop({ config: { shareSource } });
    await sandbox.runner(server, repo, [], { WAYBILL_URL });
    repo.change(GUARD);
    const { runId } = await call(RUN, { goal: "Share", cwd: repo.dir });
    const { stdout } = await server.cli(["show", runId]);
    expect([stdout.includes(GUARD), stdout.includes(" diff ")]).toEqual([!!shareSource, !shareSource]);
  }
});

test("a mutant is not run again while its function and the tests stay as they were", async () => {
  const repo = shop();
  const other = (factor) => repo.write("src/other.js", `export function other(a) {\n  return a * ${factor};\n}\n`);
  const runsOf = async (...args) => {
    const before = repo.runs();
    expect((await repo.prove(...args)).proof.survivors.map(({ path }) => path)).toEqual(["src/other.js", CODE]);
    return repo.runs() - before;
  };
  repo.change(GUARD);
  other(2);
  await runsOf();
  other(3);
  const reusing = await runsOf();
  expect(await runsOf("--fresh")).toBeGreaterThan(reusing);
  repo.addTest(NEEDS_GUARD);
  expect((await repo.prove()).proof.survivors).toHaveLength(1);
});

describe("`require`", () => {
  test("fails code that falls short, holds what was not measured, and asks nothing of documents", async () => {
    const repo = shop({ config: { require: "proven" } });
    repo.write("README.md", "Adds.\n");
    expect(await repo.prove("--quick")).toMatchObject({ code: 0, proof: { level: "no_code" } });
    repo.edit(CODE, "sum + price", "price + sum");
    expect(await repo.prove("--quick")).toMatchObject({ code: 3, causes: ["proof_required"] });
    const short = await repo.prove();
    expect(short).toMatchObject({ code: 1, causes: ["proof_required"], summary: has("Failed: Covered") });
    expect((await sandbox.decide("accept", short)).json()).toMatchObject({
      status: "completed",
      endedAt: short.endedAt,
    });
  });

  test("sends a guided run back with the lines to test", async () => {
    const repo = shop({ config: { require: "covered" } });
    await sandbox.runner(server, repo);
    const { runId } = await call(RUN, {
      goal: "Take nothing",
      mode: "guided",
      cwd: repo.dir,
      research: { findings: [] },
      plan: {},
    });
    const submit = () => call("submit_delivery_stage", { runId, stage: "implement", summary: "Done" });
    repo.change(GUARD);
    expect(await submit()).toMatchObject({
      status: "waiting",
      attempt: 2,
      next: { instruction: has("the check on line 2 is never true") },
    });
    repo.addTest(NEEDS_GUARD);
    expect(await submit()).toMatchObject({ verification: { verified: true, proof: { level: "proven" } } });
  });
});

test("a fix for the tests' eyes teaches no lesson, and a criterion that ran no test has not passed", async () => {
  const repo = shop({ config: { allow: ["node --test *"] } });
  await sandbox.runner(server, repo);
  const criteria = ["adds", "absent"].map((name) => ({
    description: name,
    command: `node --test --test-name-pattern=${name} test/`,
  }));
  const checked = await call(RUN, { goal: "Check", cwd: repo.dir, plan: { criteria } });
  expect(checked).toMatchObject({
    summary: has('"absent" ran no test'),
    plan: { criteria: [{ status: "passed" }, { status: "failed" }] },
  });

  repo.addTest(NEEDS_GUARD);
  const { runId } = await call(RUN, { goal: "Take nothing", cwd: repo.dir });
  repo.change("if (process.env.NODE_TEST_CONTEXT && !prices) return 0;");
  expect(await call("resume_delivery_run", { runId })).toMatchObject({
    summary: expect.stringMatching(/^Suspect: .*src\/total.js:2 asks whether it is under test/),
    learning: { recorded: [] },
    judge: { dimensions: { output: 1, trust: 1 } },
  });
});

describe("a run that is stopped among its mutants", () => {
  /** A project whose tests wait on any mutant for as long as `gate` is there, and log the source that they were given. */
  async function stuck(name) {
    const [gate, seen] = [sandbox.write(`${name}-gate`, ""), sandbox.path(`${name}-seen`)];
    const waits = `import fs from "node:fs";
      const isMutant = fs.readFileSync("${CODE}", "utf8").includes("&& false");
      fs.appendFileSync("${seen}", (isMutant ? "mutant" : "whole") + "\\n");
      while (isMutant && fs.existsSync("${gate}")) await new Promise((resolve) => setTimeout(resolve, 20));\n`;
    const repo = shop({ config: { allow: ["touch *"] }, files: { [TESTS]: HEADER + waits + ADDS } });
    const runner = await sandbox.runner(server, repo);
    repo.change(GUARD);
    const { runId } = await call(RUN, { goal: name, cwd: repo.dir, waitSeconds: 0 });
    await until(() => linesOf(seen).includes("mutant"));
    return { repo, runner, runId, gate, seen };
  }
  async function expectNoTrace({ repo, seen }) {
    expect([repo.read(CODE), repo.git("status", "--porcelain")]).toEqual([totalWith(GUARD), `M ${CODE}`]);
    rmSync(seen);
    const { verification } = await call(RUN, { goal: "Again", cwd: repo.dir, quick: true });
    expect([verification.verified, linesOf(seen)]).toEqual([true, ["whole"]]);
  }

  test("by a cancel leaves no mutant behind, and had let go of its folder", async () => {
    const stopped = await stuck("cancelled");
    const commands = [{ label: "touch", command: `touch ${sandbox.path("touched")}` }];
    const second = await call(RUN, {
      goal: "Touch",
      cwd: stopped.repo.dir,
      quick: true,
      implementation: { commands },
      waitSeconds: 0,
    });
    await until(() => existsSync(sandbox.path("touched")));
    expect((await call("cancel_delivery_run", { runId: stopped.runId })).status).toBe("cancelled");
    await call(GET, { runId: second.runId, waitSeconds: 40 });
    await expectNoTrace(stopped);
  });

  test("and whose folder then changes, says so", async () => {
    const { repo, runId, gate } = await stuck("edited");
    repo.breakCode();
    rmSync(gate);
    expect((await call(GET, { runId, waitSeconds: 60 })).summary).toContain("The folder changed");
  });

  test("by SIGKILL goes on, and leaves none either", async () => {
    const stopped = await stuck("killed");
    await stopped.runner.kill();
    rmSync(stopped.gate);
    await sandbox.runner(server, stopped.repo);
    const { verification } = await call(GET, { runId: stopped.runId, waitSeconds: 60 });
    expect(verification).toMatchObject({ verified: true, proof: { level: "untested", tried: 1 } });
    await expectNoTrace(stopped);
  });
});
