import { randomBytes } from "node:crypto";
import { existsSync, mkdirSync, symlinkSync } from "node:fs";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { linesOf, Sandbox, until } from "../support/sandbox.mjs";
import { BROKEN, folderAt, NODE_TEST, shopRepo } from "../support/shop.mjs";
import { RUN } from "../support/slug.mjs";

const sandbox = new Sandbox();
let server, call;
beforeAll(async () => {
  server = await sandbox.up({ data: "home/.local/state/waybill/data" });
  ({ call } = await server.connect(server.adminToken));
});
afterAll(() => sandbox.close());

const head = (repo) => repo.git("rev-parse", "HEAD");

describe("the base", () => {
  test("on a local main, it moves only past what was verified or accepted", async () => {
    const repo = shopRepo(sandbox);
    const first = head(repo);
    repo.breakCode();
    repo.weaken();
    expect((await sandbox.check(repo)).causes).toEqual(["protected_edits"]);
    repo.commit();
    const held = await sandbox.check(repo);
    expect(held).toMatchObject({ code: 3, verification: { base: first } });
    repo.git("checkout", "-qb", "later");
    repo.touch();
    expect(await sandbox.check(repo)).toMatchObject({ code: 3, verification: { base: first } });

    const stacked = await sandbox.check(repo, ["--base", "main"]);
    expect(stacked).toMatchObject({ code: 0, summary: expect.stringContaining("The caller chose the base") });
    const receipts = sandbox.write("stacked.json", (await sandbox.cli(["receipts", stacked.runId])).stdout);
    expect((await sandbox.cli(["verify", receipts, "--json"])).json().seal.baseSource).toBe("caller");
    expect(await sandbox.check(repo)).toMatchObject({ code: 3, verification: { base: first } });

    await sandbox.decide("accept", held);
    expect(await sandbox.check(repo)).toMatchObject({ code: 0, verification: { base: head(repo) } });
  });

  test("a note says when it lags main, until a clean folder is verified", async () => {
    const repo = shopRepo(sandbox);
    await sandbox.check(repo);
    repo.touch();
    repo.commit();
    repo.touch();
    expect((await sandbox.check(repo)).verification.notes).toEqual([expect.stringContaining("behind main")]);
    repo.commit();
    repo.touch();
    expect((await sandbox.check(repo)).verification).toMatchObject({ base: head(repo), notes: [] });
  });

  test("a branch from before waybill.json is to be rebased", async () => {
    const origin = shopRepo(sandbox, { config: null });
    const clone = folderAt(sandbox, "older");
    origin.git("clone", "-q", ".", clone.dir);
    await sandbox.cli(["init"], { cwd: origin.dir });
    origin.commit();
    origin.git("-C", clone.dir, "fetch", "-q");
    expect((await sandbox.check(clone)).recommendations).toEqual([expect.stringContaining("rebase on it")]);
  });

  test("a clone of one branch is not its own base", async () => {
    const origin = shopRepo(sandbox);
    origin.git("checkout", "-qb", "work");
    origin.breakCode();
    origin.weaken();
    origin.commit();
    origin.git("checkout", "-q", "main");
    const clone = folderAt(sandbox, "shallow");
    origin.git("clone", "-q", "--depth", "1", "-b", "work", `file://${origin.dir}`, clone.dir);
    expect(await sandbox.check(clone)).toMatchObject({ code: 2, stderr: expect.stringContaining("git fetch") });
  });

  test("a waybill.json that is not pushed is to be pushed", async () => {
    const repo = shopRepo(sandbox, { config: null });
    repo.git("clone", "-q", "--bare", ".", sandbox.path("origin.git"));
    repo.git("remote", "add", "origin", sandbox.path("origin.git"));
    repo.git("fetch", "-q");
    repo.write("waybill.json", { checks: [{ name: "test", command: "true" }] });
    repo.commit();
    expect(await sandbox.check(repo)).toMatchObject({ code: 3, summary: expect.stringContaining("push") });
  });

  test("checking out main in mid-run does not verify main", async () => {
    const [started, go] = [sandbox.path("started"), sandbox.path("go")];
    const repo = shopRepo(sandbox, { before: `touch ${started}; until [ -e ${go} ]; do sleep 0.05; done; ` });
    repo.git("checkout", "-qb", "work");
    repo.breakCode();
    repo.commit();
    const checking = sandbox.check(repo);
    await until(() => existsSync(started));
    repo.git("checkout", "-q", "main");
    sandbox.write("go", "");
    expect(await checking).toMatchObject({ code: 3, causes: ["branch_switched"] });
  });
});

describe("the tree", () => {
  test("a submodule is there, a bump runs setup again, and a break inside it stops the verdict by name", async () => {
    const library = sandbox.repo("library", { "ok.txt": "" });
    const setups = sandbox.path("setups");
    const config = { setup: `echo x >> ${setups}`, source: ["src/**", "vendor/**"] };
    const repo = shopRepo(sandbox, { config, before: "test -e vendor/lib/ok.txt && " });
    repo.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", library.dir, "vendor/lib");
    repo.git("config", "submodule.recurse", "true");
    repo.commit();
    repo.git("init", "-q", "playground");
    repo.write("playground/notes.txt", "Try");
    expect((await sandbox.check(repo)).code).toBe(0);

    repo.git("-C", "vendor/lib", "rm", "-q", "ok.txt");
    const dirty = await sandbox.check(repo);
    expect(dirty).toMatchObject({ code: 3, causes: ["not_in_tree"], summary: expect.stringContaining("vendor/lib") });
    const before = linesOf(setups).length;
    repo.git("-C", "vendor/lib", "commit", "-qm", "Break");
    expect((await sandbox.check(repo)).code).toBe(1);
    expect(linesOf(setups).length).toBe(before + 1);
  });

  test("a hung filter can be cancelled, and the checkout is free again", async () => {
    const repo = shopRepo(sandbox);
    await sandbox.runner(server, repo);
    repo.git("config", "filter.slow.clean", `touch ${sandbox.path("hung")}; sleep 7201`);
    repo.write(".git/info/attributes", "*.js filter=slow\n");
    repo.touch();
    const { runId } = await call(RUN, { goal: "x", cwd: repo.dir, waitSeconds: 0 });
    await until(() => existsSync(sandbox.path("hung")));
    await call("cancel_delivery_run", { runId });
    repo.git("config", "--unset", "filter.slow.clean");
    expect((await call(RUN, { goal: "x", cwd: repo.dir })).verification.verified).toBe(true);
  });

  test("a report glob deletes nothing, follows no link, and the user's .git does not grow", async () => {
    const outside = sandbox.write("outside/keep.xml", "<testsuite/>");
    const command = NODE_TEST.replace("junit.xml", "reports/test.xml");
    const repo = shopRepo(sandbox, {
      config: {
        checks: [{ name: "test", command, junit: "reports/**/*.xml" }],
        source: ["src/**", "*.bin"],
        agent: "echo '// more' >> src/total.js",
      },
      files: { "reports/template.xml": "<template>" },
    });
    symlinkSync(sandbox.path("outside"), `${repo.dir}/reports/link`);
    for (const [from, to] of ["ab", "ba"]) {
      mkdirSync(`${repo.dir}/reports/${from}`);
      symlinkSync(`../${to}`, `${repo.dir}/reports/${from}/other`);
    }
    repo.commit();
    const objects = repo.git("count-objects", "-v");
    repo.write("data.bin", randomBytes(1 << 20));
    expect((await sandbox.check(repo)).verification).toMatchObject({
      verified: true,
      checks: [{ tests: { total: 2 } }],
    });
    expect([existsSync(outside), repo.git("count-objects", "-v")]).toEqual([true, objects]);

    const { code, json } = await sandbox.cli(["run", "More", "--mode", "autonomous", "--json"], { cwd: repo.dir });
    expect([code, repo.git("diff", "--name-only", "main", json().branch)]).toEqual([0, "src/total.js"]);
    await until(() => !repo.git("worktree", "list").includes(json().runId));
  });

  test("a new link out of the tree is held only if the checks need it", async () => {
    const repo = shopRepo(sandbox);
    const outside = sandbox.write("outside/total.mjs", repo.read("src/total.js"));
    symlinkSync(outside, `${repo.dir}/src/outside.js`);
    expect((await sandbox.check(repo)).code).toBe(0);
    repo.write("src/total.js", 'export * from "./outside.js";');
    expect(await sandbox.check(repo)).toMatchObject({ code: 3, summary: expect.stringContaining("src/outside.js") });
  });

  test("an edit while the checks run is not passed off as checked", async () => {
    const repo = shopRepo(sandbox, {
      name: "moving",
      before: `test ! -e src/go.js || cp ${sandbox.write("broken.js", BROKEN)} ${sandbox.path("moving/src/total.js")}; `,
    });
    repo.write("src/go.js", "");
    expect((await sandbox.check(repo)).summary).toContain("The folder changed while the checks ran");
    expect((await sandbox.check(repo)).code).toBe(1);
  });
});
