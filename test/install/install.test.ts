import { execFile, execFileSync } from "node:child_process";
import { cpSync, existsSync, realpathSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { npmEnv, output } from "../support/npm.mjs";
import { connect, ROOT, Sandbox } from "../support/sandbox.mjs";
import { fix, RUN, slugRepo } from "../support/slug.mjs";

function newSandbox() {
  const sandbox = new Sandbox();
  onTestFinished(() => sandbox.close());
  return sandbox;
}

const npm = (sandbox, cwd, ...args) => promisify(execFile)("npm", args, { cwd, env: { ...sandbox.env, ...npmEnv } });

const origin = new Sandbox();
const sources = {};
let source;
afterAll(() => origin.close());

beforeAll(async () => {
  // What a commit of the working copy would hold.
  const files = output("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard").split("\0");
  for (const file of files.filter((file) => file && existsSync(join(ROOT, file)))) {
    cpSync(join(ROOT, file), origin.path("source", file));
  }
  source = origin.repo("source");
  expect(existsSync(join(source.dir, "dist"))).toBe(false);
  const [{ filename }] = JSON.parse(
    (await npm(origin, ROOT, "pack", "--json", "--pack-destination", origin.dir)).stdout,
  );
  sources.tarball = origin.path(filename);
  sources["git URL"] = `git+file://${source.dir}`;
});

const installers = {
  async globally(sandbox, spec) {
    await npm(sandbox, sandbox.dir, "install", "-g", "--prefix", sandbox.path("prefix"), spec);
    return sandbox.path("prefix/bin/waybill");
  },
  async locally(sandbox, spec) {
    sandbox.write("project/package.json", { private: true });
    await npm(sandbox, sandbox.path("project"), "install", spec);
    return sandbox.path("project/node_modules/.bin/waybill");
  },
};

test.each([
  ["tarball", "locally"],
  ["tarball", "globally"],
  ["git URL", "locally"],
  ["git URL", "globally"],
])("installed from a %s %s, it verifies a run in another repository", async (from, how) => {
  const sandbox = newSandbox();
  sandbox.cliPath = await installers[how](sandbox, sources[from]);
  expect(realpathSync(sandbox.cliPath)).toContain(sandbox.dir);
  expect(execFileSync(sandbox.cliPath, ["--help"], { env: sandbox.env, encoding: "utf8" })).toContain("Usage: waybill");

  const repo = await slugRepo(sandbox, "slug");
  await sandbox.start(["up", "--json", "--port", "0"], { cwd: repo.dir }).firstLine();
  fix(repo);
  const run = await sandbox.cli(["run", "Collapse runs of spaces", "--json"], { cwd: repo.dir });
  expect(run.code, run.stdout + run.stderr).toBe(0);
  expect(run.json()).toMatchObject({ status: "completed", verification: { verified: true } });
  expect(repo.git("status", "--porcelain", "--ignored")).toBe("M slug.js");
  expect(existsSync(join(sandbox.env.HOME, ".local/state/waybill/data/credentials.json"))).toBe(true);
});

test("a tarball brings at most 40 packages", async () => {
  const sandbox = newSandbox();
  await installers.locally(sandbox, sources.tarball);
  const { stdout } = await npm(sandbox, sandbox.path("project"), "ls", "--all", "--parseable");
  const packages = stdout.trim().split("\n").slice(1);
  expect(packages).toContain(sandbox.path("project/node_modules/miniflare"));
  expect(packages.length).toBeLessThanOrEqual(40);
});

test("in a fresh clone, `npm start` alone brings the server up", async () => {
  const sandbox = newSandbox();
  const clone = sandbox.path("clone");
  source.git("clone", "-q", source.dir, clone);
  const start = ["start", "--silent", "--", "--json", "--port", "0", "--data", sandbox.path("data"), "--no-runner"];
  const server = sandbox.spawn([realpathSync(output("which", "npm")), ...start], { cwd: clone, env: npmEnv });
  const { mcpUrl, agentToken } = JSON.parse(await server.firstLine());
  const { client } = await connect(mcpUrl, agentToken);
  expect((await client.listTools()).tools.map(({ name }) => name)).toContain(RUN);
  expect(source.git("-C", clone, "status", "--porcelain")).toBe("");
  await server.kill();
});
