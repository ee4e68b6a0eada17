import { runDurableObjectAlarm } from "cloudflare:test";
import { env } from "cloudflare:workers";
import { afterEach, describe, expect, test, vi } from "vitest";
import { checked, inProtocol1, PINNED, researched } from "../support/results.mjs";
import { bench, found, GET, newKey, tree } from "./runs-support.ts";
import { api, dial, grant, http, rows } from "./support.ts";

afterEach(() => vi.restoreAllMocks());

const commands = { implementation: { commands: [{ label: "edit", command: "edit" }] } };

describe("a checkout's name", () => {
  test("follows its machine and path, and a clash gets another", async () => {
    const { runner, checkouts } = await bench();
    const first = await runner("/a/rêpo 一 ");
    await first.close();
    const clone = await runner("/b/repo");
    const remote = await runner("/a/rêpo 一 ", { machine: "desk" });
    const again = await runner("/a/rêpo 一 ", { checkout: "renamed" });
    expect(first.welcome).toMatchObject({ checkout: "repo", protocol: 4 });
    expect(clone.welcome.checkout).toMatch(/^repo-[\da-f]{8}$/);
    expect(new Set([first, clone, remote, again].map(({ welcome }) => welcome.checkout)).size).toBe(3);
    expect((await checkouts())[0]).toMatchObject({
      name: "repo",
      machine: "laptop",
      path: "/a/rêpo 一 ",
      online: true,
    });
  });

  test("goes to one of two folders that ask at once", async () => {
    const { runner } = await bench();
    const both = await Promise.all([runner("/a/repo"), runner("/b/repo")]);
    expect(both.filter(({ welcome }) => welcome.checkout === "repo")).toHaveLength(1);
  });

  test("is moved on request only while its runner is away, and a refused runner changes nothing", async () => {
    const { runner, checkouts, token } = await bench();
    const first = await runner("/a/repo");
    await expect(runner("/a/repo")).rejects.toThrow(/Another runner/);
    await expect(runner("/b/repo", { named: true })).rejects.toThrow(/Another runner/);
    await expect(dial(token)).rejects.toThrow(/Another runner/);
    expect(await checkouts()).toMatchObject([{ path: "/a/repo" }]);
    await first.close();
    await runner("/b/repo", { named: true });
    expect(await checkouts()).toMatchObject([{ name: "repo", path: "/b/repo" }]);
  });

  test("passes from an older runner to its upgrade, and among the machines of a restricted token", async () => {
    const { runner, token, admin } = await bench();
    await (await dial(token)).close();
    const upgraded = await runner("/a/repo");
    await upgraded.close();
    const restricted = await grant("runner", { checkouts: ["repo"] }, admin);
    const container = await dial(restricted, { protocol: 2, machine: "ci-7", path: "/build" });
    expect([upgraded.welcome.checkout, container.welcome.checkout]).toEqual(["repo", "repo"]);
    await expect(dial(restricted, { checkout: "other" })).rejects.toThrow(/may register only/);
  });
});

describe("a check", () => {
  test("is an ordinary run, which only its own runner is given", async () => {
    const { runner, startCheck, call, token, name } = await bench();
    const standing = await runner("/src/repo");
    const { own, ask, key, runId } = await startCheck();
    expect(await own.answer(found("/src/repo"))).toMatchObject({ folder: "/src/repo", withStartTree: false });
    expect(await own.answer(checked(tree("a"), 0))).toMatchObject({ startBranch: "main" });
    const [run, repeat] = await Promise.all([ask(), ask()]);
    expect(run).toMatchObject({ runId, path: "/src/repo", machine: "laptop", verification: { verified: true } });
    expect(run.summary).toContain("/src/repo");
    expect([repeat, standing.inbox.lease]).toEqual([run, []]);
    expect((await call("list_self_directed_delivery_runs")).runs).toMatchObject([{ runId, verified: true }]);
    expect(await rows("SELECT * FROM session_outcomes WHERE workspace = ?", name)).toEqual([]);
    for (const query of [`key=${key}`, `run=${runId}`]) {
      expect(await api("GET", `/api/runner/run?${query}`, undefined, token)).toMatchObject({
        runId,
        status: "completed",
      });
    }
    expect((await http(token, "GET", `/api/runner/run?key=${newKey()}`)).status).toBe(404);
    await own.close();
    expect((await ask()).runId).toBe(runId);
    await expect(ask({ cwd: "/src/other" })).rejects.toThrow(/another folder/);
    await expect(ask({ base: "other" })).rejects.toThrow(/another base/);
  });

  test("cannot be started on somebody else's runner", async () => {
    const { runner, token } = await bench();
    await runner("/src/repo");
    await runner("/src/repo", { key: newKey() });
    const request = { key: newKey(), goal: "Check", checkout: "repo", cwd: "/src/repo", waitSeconds: 0 };
    await expect(api("POST", "/api/checks", request, token)).rejects.toThrow(/No runner is connected for this check/);
  });

  test("leaves no checkout for other runs to be sent to", async () => {
    const { startCheck, start, checkouts, runner, call } = await bench();
    const waiting = await start();
    const { own } = await startCheck();
    expect(await checkouts()).toMatchObject([{ name: "repo", online: true }]);
    expect((await start()).checkout).toBeNull();
    await own.close();
    expect(await checkouts()).toEqual([]);
    await runner("/elsewhere/repo");
    expect((await call(GET, { runId: waiting.runId })).checkout).toBe("repo");
  });

  test("waits for no lock, while commands take turns in a folder and not across folders", async () => {
    const { runner, startCheck, start, call } = await bench();
    const standing = await runner("/src/repo", {}, ["/src/repo", "/src/linked"]);
    const first = await start(commands);
    await standing.next("lease");
    const second = await start({ ...commands, cwd: "/src/repo" });
    await start({ ...commands, cwd: "/src/linked" });
    expect((await standing.next("lease")).job.folder).toBe("/src/linked");
    for (const { own } of [await startCheck(), await startCheck()]) await own.next("lease");
    expect(standing.inbox.lease).toEqual([]);
    await call("cancel_delivery_run", { runId: first.runId });
    expect((await standing.next("lease")).job.id).toContain(second.runId);
  });

  test("goes to the standing runner once its own has been gone for a lease", async () => {
    const { runner, startCheck, name } = await bench();
    const { own } = await startCheck();
    const lease = await own.next("lease");
    await own.close();
    const standing = await runner("/src/repo");
    const alarm = () => runDurableObjectAlarm(env.CHECKOUTS.getByName(`${name}/repo`));
    await alarm();
    expect([standing.welcome.jobIds, standing.inbox.lease]).toEqual([[], []]);
    await standing.close();
    vi.spyOn(Date, "now").mockReturnValue(Date.now() + 31_000);
    const later = await runner("/src/repo");
    await alarm();
    expect(await later.next("lease")).toMatchObject({ job: { id: lease.job.id }, inherited: true });
  });
});

test("a runner that stays connected and falls silent loses its job, and a second runner gets it", async () => {
  const { runner, start, name, call } = await bench();
  const silent = await runner("/src/repo");
  const { runId } = await start();
  const first = await silent.next("lease");
  const alarm = () => runDurableObjectAlarm(env.CHECKOUTS.getByName(`${name}/repo`));
  await alarm();
  await expect(runner("/src/repo")).rejects.toThrow(/Another runner/);

  vi.spyOn(Date, "now").mockReturnValue(Date.now() + 31_000);
  await alarm();
  expect(await silent.closed).toBe(1001);
  const second = await runner("/src/repo");
  const lease = await second.next("lease");
  expect(lease).toMatchObject({ job: { id: first.job.id }, inherited: true });
  second.report(first, { kind: "error", message: "Sent under the old lease." });
  second.report(lease, found("/src/repo"));
  await second.answer(checked(tree("a"), 0));
  expect(await call(GET, { runId, waitSeconds: 10 })).toMatchObject({ verification: { verified: true } });
});

test("a run is resumed on a runner from its folder, in the checkout where it began", async () => {
  const { runner, start, call } = await bench();
  const standing = await runner("/src/repo", {}, ["/src/linked"]);
  const { runId } = await start({ cwd: "/src/linked" });
  await standing.answer(found("/src/linked"));
  await standing.answer(checked(tree("a"), 1));
  await call(GET, { runId, waitSeconds: 10 });
  const dedicated = () => runner("/src/linked", { checkout: "linked", run: runId });
  const [idle, own] = [await dedicated(), await dedicated()];
  expect([await idle.closed, own.welcome.checkout]).toEqual([4000, "repo"]);
  await call("resume_delivery_run", { runId, waitSeconds: 0 });
  expect((await own.next("lease")).job.kind).toBe("verify");
  await expect(dedicated()).rejects.toThrow(/Another runner is working/);
});

describe("cwd", () => {
  test("finds the runner that serves it, and the root of its worktree", async () => {
    const { runner, start, manage } = await bench();
    await runner("/src/other", { checkout: "other" });
    const standing = await runner("/src/repo", {}, ["/src/repo", "/src/linked"]);
    expect(await start({ cwd: "/src/linked/lib", base: "stack" })).toMatchObject({
      checkout: "repo",
      path: "/src/linked",
    });
    expect((await standing.next("lease")).job).toMatchObject({ folder: "/src/linked", base: "stack" });
    const locate = (machine) => manage("GET", `/api/checkouts/locate?path=/src/linked/lib&machine=${machine}`);
    expect(await locate("laptop")).toEqual({ checkout: "repo", folder: "/src/linked" });
    expect(await locate("desk")).toEqual({ checkout: null, folder: null });
  });

  test("is refused where it is not plain which work is meant", async () => {
    const { runner, start, call } = await bench();
    await expect(start({ cwd: "/src/repo" })).rejects.toThrow(/No runner serves \/src\/repo.*waybill check/);
    await runner("/src/repo");
    await (await runner("/src/repo", { checkout: "desk", machine: "desk" })).close();
    await expect(start({ cwd: "repo" })).rejects.toThrow(/absolute/);
    await expect(start({ cwd: "/clone/repo" })).rejects.toThrow(/No runner serves/);
    await expect(start({ cwd: "/clone/repo", checkout: "repo" })).rejects.toThrow(/"repo" does not serve/);
    await expect(start({ cwd: "/src/repo" })).rejects.toThrow(/several machines.*desk \(on desk\)/);
    expect((await call("list_self_directed_delivery_runs")).count).toBe(0);
    expect((await start({ cwd: "/src/repo", checkout: "desk" })).next.instruction).toContain("No runner is connected");
  });
});

test("an older runner verifies as it did, and is given nothing that it would misread", async () => {
  const { token, start, call } = await bench();
  const old = await dial(token);
  await expect(start({ cwd: "/src/repo" })).rejects.toThrow(/too old.*upgrade/);
  const stacked = await start({ base: "stack" });
  expect(stacked).toMatchObject({ status: "waiting", next: { instruction: expect.stringContaining("newer runner") } });
  const { runId } = await start();
  const config = { checks: PINNED.config.checks, protect: [], allow: [] };
  expect((await old.answer(researched({ ...PINNED, config }))).id).toContain(runId);
  expect((await old.answer(inProtocol1(checked(tree("a"), 0)))).pinned.config).toEqual(config);
  expect(await call(GET, { runId, waitSeconds: 10 })).toMatchObject({ path: null, verification: { verified: true } });
  expect([old.inbox.lease, old.inbox.locate]).toEqual([[], []]);
});

test.each([
  ["cancel_delivery_run", "A run cannot start or steer runs as its dogfood."],
  ["no_such_tool", "There is no tool named no_such_tool."],
])("a run does not call %s as its dogfood", async (toolName, refusal) => {
  const { runner, start, call } = await bench();
  const own = await runner("/src/repo");
  const { runId } = await start({ dogfood: { scenarioId: "s", prompt: "p", toolName } });
  await own.answer(found("/src/repo"));
  await own.answer(checked(tree("a"), 0));
  expect(await call(GET, { runId, waitSeconds: 10 })).toMatchObject({
    status: "failed",
    dogfood: { passed: false, output: expect.stringContaining(refusal) },
  });
});

test("a runner that sends nonsense is dismissed, and its run waits for another", async () => {
  const { runner, start, call } = await bench();
  const own = await runner("/src/repo");
  const { runId } = await start();
  own.report(await own.next("lease"), { kind: "research" });
  expect(await own.closed).toBe(4000);
  expect(await call(GET, { runId })).toMatchObject({ status: "waiting", waitingFor: "runner" });
});
