import assert from "node:assert/strict";
import { execFileSync, spawnSync } from "node:child_process";
import { setTimeout as sleep } from "node:timers/promises";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { BROKEN_GUARD, CODE, GUARD, GUARD_TEST, TESTS, UNGUARDED } from "../../test/support/hooks.mjs";
import { npmEnv } from "../../test/support/npm.mjs";
import { ROOT, until } from "../../test/support/sandbox.mjs";
import { shopRepo } from "../../test/support/shop.mjs";
import { interleaved, median, timed } from "../support/measure.mjs";
import { importPeer, tryPeer } from "../support/peers.mjs";
import { atMost, under } from "../support/table.mjs";

const ROUNDS = 40;
/** Longer than a logger takes, and shorter than an agent thinks between calls. */
const SETTLE_MS = 400;

/** The two commands from a tarball to a verdict, in milliseconds. The sandbox then uses the installed copy. */
async function firstVerdict(sandbox, repo) {
  const options = { env: { ...sandbox.env, ...npmEnv }, encoding: "utf8" };
  const packed = execFileSync("npm", ["pack", "--json", "--pack-destination", sandbox.dir], { ...options, cwd: ROOT });
  const tarball = sandbox.path(JSON.parse(packed)[0].filename);
  sandbox.cliPath = sandbox.path("prefix/bin/waybill");
  return timed(async () => {
    const emptyCache = ["--cache", sandbox.path("cache")];
    execFileSync("npm", ["install", "-g", "--prefix", sandbox.path("prefix"), ...emptyCache, tarball], options);
    const { stdout } = await sandbox.cli(["setup", "--agent", "claude", "--yes"], { cwd: repo.dir });
    assert.match(stdout, /test passed \(2 of 2 tests\)/);
  });
}

/** The medians of `node -e 0`, a logged call, a decision and a stop on an unchanged tree, each started by a shell as a hook is. */
async function hookTimes(sandbox, repo, rounds) {
  const { hooks } = JSON.parse(repo.read(".claude/settings.local.json"));
  let calls = 0;
  const shell = async (command, payload) => {
    await sleep(SETTLE_MS);
    const options = { cwd: repo.dir, env: sandbox.env, input: JSON.stringify(payload) };
    return timed(() => assert.equal(spawnSync("/bin/sh", ["-c", command], options).status, 0));
  };
  const fire = (event, more) =>
    shell(hooks[event][0].hooks[0].command, { hook_event_name: event, session_id: "s", cwd: repo.dir, ...more });
  await fire("SessionStart");
  const asAdmin = (args, input) => sandbox.cli(["policy", ...args], { env: sandbox.asLocalAdmin(), input });
  await asAdmin(["apply", "-", "--server", "builtin"], (await asAdmin(["suggest", "builtin"])).stdout);
  const contenders = [
    () => shell(`'${process.execPath}' -e 0 || true`, {}),
    () => fire("PostToolUse", { tool_name: "Read", tool_use_id: `${++calls}` }),
    () =>
      fire("PreToolUse", { tool_name: "Bash", tool_input: { command: "cd src && git push origin main | tail -3" } }),
    () => fire("Stop"),
  ];
  const times = (await interleaved(contenders, { rounds, warmUp: 2 })).map(median);
  const { call, client } = await sandbox.connectLocal();
  await until(async () => (await call("get_trajectory_analysis")).topTools[0]?.calls === calls);
  await client.close();
  assert.equal((await asAdmin(["log", "--server", "builtin", "--decision", "allowed", "--json"])).json().total, calls);
  assert.match((await sandbox.cli(["doctor"], { cwd: repo.dir })).stdout, /Stop hook worked/);
  return times;
}

/** The bridge's listing, and the answers of `check_work` to a broken, an untested and a proven change. */
async function bridgeTexts(sandbox, repo) {
  const client = new Client({ name: "bench", version: "1" });
  const server = { command: process.execPath, args: [sandbox.cliPath, "mcp"], cwd: repo.dir, env: sandbox.env };
  await client.connect(new StdioClientTransport(server));
  const { tools } = await client.listTools();
  const answers = [];
  for (const [path, text, level] of [
    [CODE, BROKEN_GUARD, "unknown"],
    [CODE, GUARD, "untested"],
    [TESTS, repo.read(TESTS) + GUARD_TEST, "proven"],
  ]) {
    repo.write(path, text);
    const answer = await client.callTool({ name: "check_work" });
    assert.equal(answer.structuredContent.level, level);
    answers.push(JSON.stringify(answer));
  }
  await client.close();
  return { listing: JSON.stringify(tools), answers };
}

export default async function agents({ sandbox, scale }) {
  const repo = shopRepo(sandbox, { config: null, files: { [CODE]: UNGUARDED } });
  const rounds = Math.ceil(ROUNDS * scale);
  const installMs = await firstVerdict(sandbox, repo);
  const [bare, logged, decided, stop] = await hookTimes(sandbox, repo, rounds);
  const { listing, answers } = await bridgeTexts(sandbox, repo);
  const { peer: tokenizer, reason } = await tryPeer(() => importPeer("gpt-tokenizer/encoding/o200k_base"));
  const tokens = (...texts) => (tokenizer ? Math.max(...texts.map((text) => tokenizer.encode(text).length)) : null);
  const of = "`node -e 0`";
  return {
    title: "Agents",
    rows: [
      { name: "From the tarball to a first verdict", value: installMs / 1000, unit: "s", target: under(60) },
      { name: of, value: bare, unit: "ms" },
      { name: "A logged call", value: logged, unit: "ms", ratio: logged / bare, of, target: atMost(2) },
      {
        name: "A decision on a shell line",
        value: decided,
        unit: "ms",
        ratio: decided / bare,
        of,
        target: atMost(2.5),
      },
      { name: "A stop on an unchanged tree", value: stop, unit: "ms", target: atMost(300) },
      { name: "The tools that `waybill mcp` lists", value: tokens(listing), unit: "tokens", target: under(1500) },
      { name: "The longest answer of `check_work`", value: tokens(...answers), unit: "tokens", target: under(400) },
    ],
    notes: [`Hook times are medians of ${rounds} interleaved rounds.`, ...(reason ? [reason] : [])],
  };
}
