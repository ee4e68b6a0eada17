import { execFileSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { parse as parseToml } from "smol-toml";
import { afterAll, expect, onTestFinished, test } from "vitest";
import { startEverything } from "../support/everything.mjs";
import { CLI, ROOT, Sandbox, until } from "../support/sandbox.mjs";

const sandbox = new Sandbox();
let server = await sandbox.up();
afterAll(() => sandbox.close());

const has = (text) => expect.stringContaining(text);
const real = (name) => join(ROOT, `node_modules/@modelcontextprotocol/server-${name}/dist/index.js`);
const work = sandbox.path("work");
sandbox.write("work/src/a.txt", "A");
const ORIGINAL = `${JSON.stringify(
  {
    mcpServers: {
      files: { command: "/bin/sh", args: ["-c", `node ${real("filesystem")} ${work}; true`] },
      memory: { command: "node", args: [real("memory")], env: { MEMORY_FILE_PATH: sandbox.path("only-in-env.jsonl") } },
      everything: { type: "http", url: await startEverything(sandbox) },
    },
  },
  null,
  2,
)}\n`;
const config = sandbox.write(".mcp.json", ORIGINAL);

async function open(name) {
  const { command, args, env } = JSON.parse(readFileSync(config)).mcpServers[name];
  const transport = new StdioClientTransport({ command, args, env: { ...sandbox.env, ...env }, stderr: "ignore" });
  const client = new Client({ name: "test", version: "1" });
  await client.connect(transport);
  onTestFinished(() => client.close());
  const call = async (name, args) =>
    (await client.callTool({ name, arguments: args })).content.map(({ text }) => text).join("\n");
  return {
    client,
    call,
    pid: transport.pid,
    names: async () => (await client.listTools()).tools.map(({ name }) => name),
  };
}
const apply = (name, rules) =>
  server.api("PUT", `/api/policies/${name}`, { source: `version: "1"\ndefault: allow\n${rules}` });
const processesOf = (text) =>
  execFileSync("ps", ["-eo", "pid,args"], { encoding: "utf8" })
    .split("\n")
    .filter((line) => line.includes(text));

test("an import shows its change first, and its servers start observed", async () => {
  const shown = await sandbox.cli(["server", "import", ".mcp.json"]);
  expect([shown.stdout, shown.stderr, readFileSync(config, "utf8")]).toEqual([
    has("mcp --server memory -- node"),
    has("--yes"),
    ORIGINAL,
  ]);
  expect(await sandbox.cli(["server", "import", ".mcp.json", "--yes"])).toMatchObject({
    code: 0,
    stdout: has("Put 3 servers"),
  });
  expect((await sandbox.cli(["server", "import", ".mcp.json"])).stdout).toContain("behind Waybill already");

  expect(await (await open("everything")).call("echo", { message: "hi" })).toBe("Echo: hi");
  const { call, names } = await open("files");
  await names();
  expect(await call("read_text_file", { path: `${work}/src/a.txt` })).toBe("A");
  const { stdout: draft } = await server.cli(["policy", "suggest", "files"]);
  expect(draft).toMatch(/--server files.*hide:.*"write_file".*1 call seen.*"read_text_file"/s);
  expect((await server.cli(["policy", "apply", "-"], { input: draft })).stderr).toContain("Add --server files");
});

test("an entry is not joined to another server of its name", async () => {
  const { url } = JSON.parse(ORIGINAL).mcpServers.everything;
  const imported = (entry) =>
    sandbox.cli(["server", "import", sandbox.write("other.json", { mcpServers: { everything: entry } }), "--yes"]);
  for (const entry of [{ url: `${url}/v2` }, { url, headers: { Authorization: "Bearer staging" } }])
    expect(await imported(entry)).toMatchObject({ code: 1, stderr: has("another server is named everything") });
  expect((await imported({ url })).code).toBe(0);
});

test("a number too large for a double is shown and passed on with all its digits", async () => {
  await apply("digits", "all_tools: { approval: true }");
  const relay = sandbox.start(["mcp", "--server", "digits", "--", "cat"]);
  const line =
    '{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"t","arguments":{"row":9007199254740993}}}\n';
  relay.child.stdin.write(line);
  const [id] = /approval_\w+/.exec(await relay.firstLine());
  expect((await server.cli(["approvals", "approve", id])).stderr).toContain("row: 9007199254740993");
  relay.child.stdin.end(line);
  await until(() => relay.output.stdout.includes(line));
});

test("the filesystem server: a denial, a hidden tool and an approval", async () => {
  await apply(
    "files",
    `hide: [move_file]
tools:
  create_directory: { approval: true }
  write_file: { require: [{ conditions: [{ path: args.path, op: within, value: ${work}/src }] }] }`,
  );
  const { call, names } = await open("files");
  expect((await names()).filter((name) => /^(move|write)_file/.test(name))).toEqual(["write_file"]);
  expect(await call("move_file", { source: `${work}/src/a.txt`, destination: `${work}/b.txt` })).toContain("Denied");
  expect(await call("write_file", { path: `${work}/src/../outside.txt`, content: "" })).toContain("Denied");
  expect(await call("write_file", { path: `${work}/src/inside.txt`, content: "" })).toContain("Success");
  const [id] = /approval_\w+/.exec(await call("create_directory", { path: `${work}/new` }));
  expect(["b.txt", "outside.txt", "new"].filter((name) => existsSync(join(work, name)))).toEqual([]);
  await server.cli(["approvals", "approve", id, "--note", "Only this one."]);
  expect(await call("create_directory", { path: `${work}/new` })).toMatch(/Success.*Only this one/s);
  const logged = async () =>
    (await server.api("GET", "/api/decisions?tool=create_dir")).decisions.map(({ status }) => status);
  await expect.poll(logged).toEqual(["success", "refused"]);
});

test("the memory server: exactly 10 of 200 at a limit, from two windows", async () => {
  await apply("memory", "tools: { read_graph: { limits: [{ counter: reads, window: day, max: 10 }] } }");
  const windows = [await open("memory"), await open("memory")];
  const answers = await Promise.all(Array.from({ length: 200 }, (_, at) => windows[at % 2].call("read_graph", {})));
  expect([
    answers.filter((text) => text.includes("entities")).length,
    answers.filter((text) => text.startsWith("Denied")).length,
  ]).toEqual([10, 190]);
  for (const local of ["only-in-env", "server-memory"])
    expect(() => execFileSync("grep", ["-rq", local, sandbox.path("data")])).toThrow();
});

test("killing the relay, the server or the client leaves no orphan", async () => {
  // This server outlives the end of its input, and ignores SIGTERM.
  const stubborn = sandbox.write(
    "stubborn.cjs",
    'process.on("SIGTERM", () => {}); setInterval(() => {}, 1000); console.log("{}");',
  );
  for (const victim of ["relay", "server", "client"]) {
    const relay = sandbox.spawn([CLI, "mcp", "--server", "stubborn", "--", "/bin/sh", "-c", `node ${stubborn}; true`]);
    await relay.firstLine();
    if (victim === "relay") await relay.kill();
    if (victim === "client") relay.child.stdin.destroy();
    if (victim === "server")
      process.kill(
        Number.parseInt(
          processesOf(stubborn).find((line) => /^ *\d+ \/bin\/sh/.test(line)),
          10,
        ),
        "SIGKILL",
      );
    await until(() => processesOf(stubborn).length === 0, `no process is left after the ${victim}`);
  }
});

test("while Waybill is down, the policy's when_down decides, and hidden tools stay hidden", async () => {
  await apply("files", "when_down: allow\nhide: [move_file]");
  const [files, memory] = [await open("files"), await open("memory")];
  const read = () => files.call("read_text_file", { path: `${work}/src/a.txt` });
  await Promise.all([files.names(), read(), memory.call("read_graph", {})]);
  await server.kill();
  expect([await read(), await files.call("move_file", {}), await memory.call("search_nodes", { query: "a" })]).toEqual([
    "A",
    has("Denied"),
    has("could not be asked"),
  ]);
  expect(await files.names()).not.toContain("move_file");
  server = await server.restart();
  expect(await memory.call("search_nodes", { query: "a" })).toContain("entities");
});

test("an import is undone, whole or around later edits", async () => {
  const undo = (file) => sandbox.cli(["server", "import", file, "--undo", "--yes"]);
  await undo(config);
  expect(readFileSync(config, "utf8")).toBe(ORIGINAL);

  const codex =
    '# Mine\nmodel = "m"\n\n[mcp_servers."my.notes"]\ncommand = "node"\nargs = ["notes.js"]\n\n[mcp_servers."my.notes".env]\nKEY = "k"\n\n[mcp_servers.gone]\nurl = "http://127.0.0.1/mcp"\nbearer_token_env_var = "NOT_SET"\n';
  const file = sandbox.write("config.toml", codex.replaceAll("\n\n[", "\n# A server\n[").replaceAll("\n", "\r\n"));
  expect(await sandbox.cli(["server", "import", file, "--yes"])).toMatchObject({
    code: 1,
    stderr: has("gone stays as it is: it uses the variable NOT_SET"),
  });
  expect(parseToml(readFileSync(file, "utf8")).mcp_servers["my.notes"]).toMatchObject({
    env: { KEY: "k" },
    args: expect.arrayContaining(["--server", "my.notes", "notes.js"]),
  });
  sandbox.write("config.toml", readFileSync(file, "utf8").replace('"m"', '"newer"'));
  await undo(file);
  expect(parseToml(readFileSync(file, "utf8"))).toEqual({ ...parseToml(codex), model: "newer" });
});
