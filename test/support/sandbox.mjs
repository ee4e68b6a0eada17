// Real processes in a folder of their own, with a HOME of their own. Shared by tests, the demo and benchmarks.
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import {
  cpSync,
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  realpathSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";

export const ROOT = fileURLToPath(new URL("../..", import.meta.url));
export const CLI = join(ROOT, "dist/cli/main.js");

export async function until(condition, what = String(condition), ms = 40_000) {
  for (const deadline = Date.now() + ms; Date.now() < deadline; await sleep(25)) {
    const value = await condition();
    if (value) return value;
  }
  throw new Error(`Gave up waiting for: ${what}`);
}

export const linesOf = (path) => (existsSync(path) ? readFileSync(path, "utf8").split("\n").filter(Boolean) : []);

/** The official client. `call` gives a tool's result, and throws its error. */
export async function connect(url, token, capabilities = {}) {
  const client = new Client({ name: "test", version: "1" }, { capabilities });
  const requestInit = { headers: token ? { authorization: `Bearer ${token}` } : {} };
  await client.connect(new StreamableHTTPClientTransport(new URL(url), { requestInit }));
  async function call(name, args = {}, options = undefined) {
    const result = await client.callTool({ name, arguments: args }, undefined, options);
    if (result.isError) throw new Error(result.content[0].text);
    return result.structuredContent ?? result.content;
  }
  return { client, call };
}

export class Sandbox {
  dir = realpathSync(mkdtempSync(join(tmpdir(), "waybill-test-")));
  env = {
    PATH: process.env.PATH,
    HOME: join(this.dir, "home"),
    GIT_CONFIG_NOSYSTEM: "1",
    npm_config_update_notifier: "false",
  };
  cliPath = CLI;
  #children = new Set();

  constructor() {
    mkdirSync(this.env.HOME);
  }

  path = (...parts) => join(this.dir, ...parts);

  write(path, content) {
    const file = this.path(path);
    mkdirSync(dirname(file), { recursive: true });
    writeFileSync(
      file,
      typeof content === "string" || content instanceof Uint8Array ? content : JSON.stringify(content),
    );
    return file;
  }

  /** A git repository with one commit on main, made of a folder to copy and files to write. */
  repo(name, files = {}, from = undefined) {
    const dir = this.path(name);
    mkdirSync(dir, { recursive: true });
    if (from) cpSync(from, dir, { recursive: true });
    const identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"];
    const git = (...args) =>
      execFileSync("git", [...identity, ...args], { cwd: dir, env: this.env, encoding: "utf8", stdio: "pipe" }).trim();
    const write = (path, content) => this.write(join(name, path), content);
    const read = (path) => readFileSync(join(dir, path), "utf8");
    const repo = {
      name,
      dir,
      git,
      write,
      read,
      edit(path, before, after) {
        if (!read(path).includes(before)) throw new Error(`${path} does not contain ${before}`);
        write(path, read(path).replace(before, after));
      },
      commit(message = "Change") {
        git("add", "-A");
        git("commit", "-q", "--allow-empty", "-m", message);
      },
      reset() {
        git("checkout", "-qf", "main");
        git("clean", "-qfdx");
      },
    };
    for (const [path, content] of Object.entries(files)) write(path, content);
    git("init", "-q", "-b", "main");
    repo.commit("Start");
    return repo;
  }

  /** Starts a Node program in a process group of its own. */
  spawn(args, { cwd = this.dir, env = {} } = {}) {
    const child = spawn(process.execPath, args, { cwd, env: { ...this.env, ...env }, detached: true });
    const exited = once(child, "exit");
    const output = { stdout: "", stderr: "" };
    for (const stream of ["stdout", "stderr"]) child[stream].on("data", (data) => (output[stream] += data));
    const handle = {
      child,
      output,
      exited,
      /** SIGKILL of the process and, unless `alone`, of its group. */
      async kill({ alone = false } = {}) {
        if (child.exitCode === null && child.signalCode === null)
          process.kill(alone ? child.pid : -child.pid, "SIGKILL");
        await exited;
      },
      firstLine: () =>
        Promise.race([
          once(createInterface({ input: child.stdout }), "line").then(([line]) => line),
          exited.then(() => Promise.reject(new Error(`${args.join(" ")} exited: ${output.stderr}`))),
        ]),
    };
    this.#children.add(handle);
    exited.then(() => this.#children.delete(handle));
    return handle;
  }

  start = (args, options) => this.spawn([this.cliPath, ...args], options);

  async cli(args, { input, ...options } = {}) {
    const { child, output } = this.start(args, options);
    child.stdin.end(input);
    const [code] = await once(child, "close");
    return { code, ...output, json: () => JSON.parse(output.stdout) };
  }

  /** `waybill check --json` in a folder: the run, with the command's exit code and the codes of its causes. */
  async check(repo, args = [], env = {}) {
    const { code, stdout, stderr } = await this.cli(["check", "--json", ...args], { cwd: repo.dir, env });
    if (!stdout) return { code, stderr };
    const run = JSON.parse(stdout);
    return { code, ...run, causes: run.verification.causes.map((cause) => cause.code) };
  }

  /** The environment of the local instance's admin. */
  asLocalAdmin() {
    const { adminToken } = JSON.parse(readFileSync(join(this.env.HOME, ".local/state/waybill/data/credentials.json")));
    return { WAYBILL_TOKEN: adminToken };
  }

  /** Accepts or rejects a run of the local instance, as a person. */
  decide = (verb, { runId }) => this.cli([verb, runId, "--json"], { env: this.asLocalAdmin() });

  /** An admin's MCP client of the one local instance, whoever started it. */
  connectLocal() {
    const state = join(this.env.HOME, ".local/state/waybill");
    const read = (...path) => JSON.parse(readFileSync(join(state, ...path)));
    const [note, other] = readdirSync(join(state, "instances"));
    if (other) throw new Error("More than one instance was started.");
    return connect(`${read("instances", note).url}/mcp`, read("data/credentials.json").adminToken);
  }

  async up({ data = "data", port = 0, repo, env } = {}) {
    const where = repo ? ["--repo", repo.dir] : ["--no-runner"];
    const handle = this.start(["up", "--json", "--port", String(port), "--data", this.path(data), ...where], { env });
    const ready = JSON.parse(await handle.firstLine());
    async function api(method, path, body, token = ready.adminToken) {
      const headers = { authorization: `Bearer ${token}`, "content-type": "application/json" };
      const response = await fetch(ready.url + path, { method, headers, body: JSON.stringify(body) });
      const text = await response.text();
      if (!response.ok) throw new Error(`${response.status} ${text}`);
      return JSON.parse(text);
    }
    return {
      ...handle,
      ...ready,
      api,
      /** Runs the CLI against this server with an explicit admin token. */
      cli: (args, options) =>
        this.cli(args, {
          ...options,
          env: { WAYBILL_URL: ready.url, WAYBILL_TOKEN: ready.adminToken, ...options?.env },
        }),
      connect: (token = ready.agentToken, path = "/mcp") => connect(ready.url + path, token),
      restart: () => this.up({ data, port: new URL(ready.url).port, repo, env }),
    };
  }

  async runner(server, repo, args = [], env = {}) {
    const credentials = { WAYBILL_URL: server.url, WAYBILL_TOKEN: server.runnerToken };
    const handle = this.start(["runner", "--repo", repo.dir, ...args], { env: { ...credentials, ...env } });
    await handle.firstLine();
    return handle;
  }

  async close() {
    // A command or a hook may have started an instance in the background.
    const state = this.env.XDG_STATE_HOME ?? join(this.env.HOME, ".local/state");
    if (existsSync(join(state, "waybill/data/start.lock"))) await this.cli(["down"]);
    await Promise.all(
      [...this.#children].map(async ({ child, exited, kill }) => {
        child.kill();
        await Promise.race([exited, sleep(5000, null, { ref: false }).then(() => kill())]);
      }),
    );
    rmSync(this.dir, { recursive: true, force: true, maxRetries: 5 });
  }
}
