import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { afterEach, beforeEach, expect, test } from "vitest";
import { openBridge } from "../support/bridge.mjs";
import { BROKEN_GUARD, CODE, claudeSession, GUARD, UNGUARDED } from "../support/hooks.mjs";
import { Sandbox, until } from "../support/sandbox.mjs";
import { folderAt, shopRepo } from "../support/shop.mjs";
import { RUN } from "../support/slug.mjs";

let sandbox;
beforeEach(() => {
  sandbox = new Sandbox();
});
afterEach(() => sandbox.close());

const home = (path) => readFileSync(join(sandbox.env.HOME, path), "utf8");
const setup = (repo, ...args) => sandbox.cli(["setup", ...args], { cwd: repo.dir });
const ALL = ["--agent", "claude", "--agent", "codex", "--agent", "gemini", "--agent", "cursor"];

const bridge = (...args) => openBridge(sandbox, ...args);

test("setup shows its plan, keeps other settings, repeats harmlessly, and can be undone", async () => {
  const theirs = {
    ".codex/config.toml": '# Mine.\nmodel = "m"\n\n[mcp_servers.other]\ncommand = "x"\n',
    ".gemini/settings.json": '{\n  // Mine.\n  "ui": {\n    "theme": "dark"\n  }\n}\n',
    ".claude.json": '{\n  "numStartups": 3\n}\n',
  };
  for (const [path, text] of Object.entries(theirs)) sandbox.write(`home/${path}`, text);
  const [repo, second] = [shopRepo(sandbox), shopRepo(sandbox)];
  expect(await setup(repo, ...ALL)).toMatchObject({
    code: 2,
    stdout: expect.stringContaining("+ mcp_servers.waybill"),
    stderr: expect.stringContaining("--yes"),
  });
  expect(home(".codex/config.toml")).toBe(theirs[".codex/config.toml"]);

  expect(await setup(repo, ...ALL, "--yes")).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/is verified.*Left for you:.*\/hooks/s),
  });
  const files = () => [...Object.keys(theirs), ".codex/hooks.json", ".cursor/hooks.json", ".cursor/mcp.json"].map(home);
  const written = files();
  expect([...written, repo.read(".claude/settings.local.json")].join()).not.toContain("wb_");
  expect(repo.git("status", "--porcelain")).toBe("");
  expect((await setup(repo, ...ALL)).code).toBe(0);
  expect(files()).toEqual(written);

  await setup(second, "--agent", "codex", "--yes");
  await setup(repo, "--remove", "--yes");
  expect(existsSync(join(repo.dir, ".claude/settings.local.json"))).toBe(false);
  expect(home(".codex/hooks.json")).toContain("waybill hook");
  expect(await (await bridge(repo.dir, ["--if-set-up", "codex"])).names()).toEqual([]);
  await setup(second, "--remove", "--yes");
  for (const [path, text] of Object.entries(theirs)) expect(home(path)).toBe(text);
});

test("setup changes nothing if one file is damaged", async () => {
  sandbox.write("home/.gemini/settings.json", "{ torn");
  const repo = shopRepo(sandbox);
  expect(await setup(repo, ...ALL, "--yes")).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("settings.json is not valid JSON"),
  });
  expect([existsSync(sandbox.path("home/.codex")), existsSync(join(repo.dir, ".claude"))]).toEqual([false, false]);
});

test("the bridge lists few tools, and check_work gives a short verdict and takes a handover", async () => {
  const repo = shopRepo(sandbox, { files: { [CODE]: UNGUARDED } });
  const { names, call } = await bridge(repo.dir);
  expect(await names()).toEqual(["check_work", "get_delivery_run_output", "record_learning", "search_learnings"]);
  repo.write(CODE, GUARD);
  expect((await call("check_work")).structuredContent).toMatchObject({
    verified: true,
    level: "untested",
    summary: expect.stringContaining("line 2"),
  });
  repo.write(CODE, BROKEN_GUARD);
  const { structuredContent: failed } = await call("check_work");
  expect(failed).toMatchObject({ verified: false, summary: expect.stringContaining("not at the base: adds") });
  expect((await call("check_work", { handover: "Stuck" })).structuredContent).toMatchObject({
    runId: failed.runId,
    status: "needs_attention",
  });
  expect(await call("check_work", { cwd: sandbox.dir })).toMatchObject({ isError: true });
});

test("with more toolsets, the bridge is the runner for its folder", async () => {
  const repo = shopRepo(sandbox);
  const { names, call } = await bridge(repo.dir, ["--toolsets", "runs"]);
  expect((await names()).slice(0, 2)).toEqual(["check_work", RUN]);
  expect((await call(RUN, { goal: "Check" })).structuredContent).toMatchObject({
    path: repo.dir,
    verification: { verified: true },
  });
  expect(await sandbox.cli(["mcp", "--toolsets", "nope"], { cwd: repo.dir })).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('no toolset "nope"'),
  });
});

test("four agents in four worktrees start one instance, and each has its own verdict and session", async () => {
  const repo = shopRepo(sandbox, { files: { [CODE]: UNGUARDED } });
  await setup(repo, "--agent", "claude", "--yes");
  await sandbox.cli(["down"]);
  const work = [BROKEN_GUARD, GUARD, `${UNGUARDED}// A note.\n`, UNGUARDED.replace("sum + price", "price + sum")];
  const folders = work.map((_, at) => {
    repo.git("worktree", "add", "-q", sandbox.path(`tree-${at}`));
    return folderAt(sandbox, `tree-${at}`);
  });
  const said = await Promise.all(
    folders.map(async (folder, at) => {
      const session = claudeSession(sandbox, repo, { cwd: folder.dir });
      const [window] = await Promise.all([
        bridge(folder.dir, [], { versionNegotiation: { mode: { pin: "2026-07-28" } } }),
        session.start(),
      ]);
      await window.call("search_learnings", { query: "tax" });
      folder.write(CODE, work[at]);
      const { reason, systemMessage } = await session.stop();
      return reason ?? systemMessage;
    }),
  );
  expect(said).toEqual(
    ["not at the base", "Untested", "No code", "Covered"].map((text) => expect.stringContaining(text)),
  );
  const { call } = await sandbox.connectLocal();
  const log = await until(() => call("get_trajectory_analysis").then((log) => log.totalCalls === 4 && log));
  expect(log.uniqueSessions).toBe(4);
});
