import { execSync } from "node:child_process";
import { once } from "node:events";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { gzipSync } from "node:zlib";
import { OTLPLogExporter } from "@opentelemetry/exporter-logs-otlp-proto";
import { OTLPTraceExporter as JsonExporter } from "@opentelemetry/exporter-trace-otlp-http";
import { OTLPTraceExporter as ProtobufExporter } from "@opentelemetry/exporter-trace-otlp-proto";
import { BatchLogRecordProcessor, LoggerProvider } from "@opentelemetry/sdk-logs";
import { BasicTracerProvider, BatchSpanProcessor } from "@opentelemetry/sdk-trace-base";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { Sandbox, until } from "../support/sandbox.mjs";

const sandbox = new Sandbox();
let server;
beforeAll(async () => {
  server = await sandbox.up();
});
afterAll(() => sandbox.close());

const jsonl = (records) => records.map((record) => `${JSON.stringify(record)}\n`).join("");
const long = (name) => `toolu_${name.padEnd(24, "0")}`;
const imported = async (path, env = {}) => (await server.cli(["import", "--json", path], { env })).json();
const transcript = (...names) =>
  jsonl(
    names
      .flatMap((name) => [
        { type: "tool_use", id: long(name), name: "Bash", input: { command: "git push PRIVATE" } },
        { type: "tool_result", tool_use_id: long(name), content: "PRIVATE" },
      ])
      .map((block) => ({ type: "user", sessionId: "s", message: { content: [block] } })),
  );
const payload = JSON.stringify({
  hook_event_name: "PostToolUseFailure",
  session_id: "s",
  tool_name: "Bash",
  tool_use_id: long("hook"),
  error: "Exit code 1",
});

/** The bytes of every file that the server keeps. */
const stored = () =>
  readdirSync(sandbox.path("data"), { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map(({ parentPath, name }) => readFileSync(`${parentPath}/${name}`, "latin1"))
    .join("");

async function mockServer(handle) {
  const mock = createServer(handle).listen(0, "127.0.0.1");
  await once(mock, "listening");
  onTestFinished(() => mock.close().closeAllConnections());
  return { WAYBILL_URL: `http://127.0.0.1:${mock.address().port}` };
}

test("a folder is imported once, its bad records are named, and a grown file adds what is new", async () => {
  const many = Array.from({ length: 5500 }, () => ({ sessionId: "bulk", toolName: "a", resultStatus: "error" }));
  sandbox.write("logs/deep/calls.jsonl.gz", gzipSync(jsonl([...many, { sessionId: "bulk", succeeded: true }])));
  sandbox.write("logs/cut.jsonl.gz", gzipSync("{}").subarray(0, 11));
  sandbox.write("logs/other.json", { name: "x" });
  sandbox.write("logs/s.jsonl", transcript("a", "b").slice(0, -200));
  expect(await imported("logs")).toMatchObject({
    imported: 5501,
    failedCalls: 5500,
    duplicates: 0,
    outcomes: 1,
    skipped: 3,
    skippedRecords: ["cut.jsonl.gz: not read", "other.json:1: not a record", "s.jsonl:3: not complete"].map((part) =>
      expect.stringContaining(part),
    ),
    warnings: expect.arrayContaining([expect.stringContaining("other.json has content")]),
  });
  sandbox.write("logs/s.jsonl", transcript("a", "b"));
  expect(await imported("logs")).toMatchObject({ imported: 1, duplicates: 5501, skipped: 2 });
});

test("no argument or result is sent, and a busy server is tried again", async () => {
  const bodies = [];
  const env = await mockServer(async (request, response) => {
    bodies.push(await text(request));
    response.statusCode = bodies.length === 1 ? 503 : 200;
    response.end(JSON.stringify({ imported: 1, failedCalls: 0, refusedCalls: 0, duplicates: 0 }));
  });
  expect(await imported(sandbox.write("busy.jsonl", transcript("c")), env)).toMatchObject({ imported: 1 });
  expect(bodies[1]).toContain("Bash:git push");
  expect(bodies[1]).not.toContain("PRIVATE");
});

test("with no path and no terminal, the command for the local history is printed", async () => {
  sandbox.write("home/.claude/projects/p/s.jsonl", transcript("d"));
  expect(await server.cli(["import"])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining(`waybill import ${sandbox.path("home/.claude/projects")}`),
  });
});

test.each([
  ["json", "none", JsonExporter],
  ["json", "gzip", JsonExporter],
  ["protobuf", "none", ProtobufExporter],
  ["protobuf", "gzip", ProtobufExporter],
])("the OpenTelemetry %s exporter, with compression %s, logs tool spans alone", async (kind, compression, Exporter) => {
  const name = `${kind}-${compression}`;
  const exporter = new Exporter({
    url: `${server.url}/v1/traces`,
    headers: { authorization: `Bearer ${server.agentToken}` },
    compression,
  });
  const provider = new BasicTracerProvider({ spanProcessors: [new BatchSpanProcessor(exporter)] });
  const tracer = provider.getTracer("test");
  const attributes = {
    "gen_ai.operation.name": "execute_tool",
    "gen_ai.conversation.id": `session-${name}`,
    "gen_ai.tool.call.id": long(name),
    "gen_ai.tool.call.result": "PRIVATE",
    ratio: 0.5,
  };
  tracer
    .startSpan(`execute_tool tool-${name}`, { attributes })
    .setStatus({ code: 2, message: `broke-${name}` })
    .end();
  tracer.startSpan("chat", { attributes: { "gen_ai.tool.name": "PRIVATE" } }).end();
  await provider.forceFlush();
  await provider.shutdown();
  const data = stored();
  expect([`session-${name}`, `tool-${name}`, `broke-${name}`, "PRIVATE"].map((part) => data.includes(part))).toEqual([
    true,
    true,
    true,
    false,
  ]);
  expect(await imported(sandbox.write(`${name}.jsonl`, transcript(name)))).toMatchObject({
    imported: 0,
    duplicates: 1,
  });
});

test("Claude Code's log events, sent by the OpenTelemetry exporter, give calls and tokens", async () => {
  const exporter = new OTLPLogExporter({
    url: `${server.url}/v1/logs`,
    headers: { authorization: `Bearer ${server.agentToken}` },
  });
  const provider = new LoggerProvider({ processors: [new BatchLogRecordProcessor({ exporter })] });
  const events = {
    tool_result: {
      tool_name: "Bash",
      tool_use_id: long("event"),
      success: "false",
      duration_ms: "40",
      error_type: "ShellError",
    },
    tool_decision: { tool_name: "Write", decision: "reject" },
    api_request: { model: "claude-haiku-4-5", input_tokens: 1e6, request_id: "req_1" },
    user_prompt: { prompt: "PRIVATE" },
  };
  for (const [name, given] of Object.entries(events))
    provider.getLogger("test").emit({ body: `claude_code.${name}`, attributes: { "session.id": "events", ...given } });
  await provider.shutdown();
  const analysis = async () => (await server.connect()).call("get_trajectory_analysis", { sessionId: "events" });
  expect(await analysis()).toMatchObject({
    totalCalls: 2,
    errorProneTools: [{ toolName: "Bash" }],
    spend: { costUsd: 1 },
  });
  expect(stored()).not.toContain("PRIVATE");
  // The transcript adds no call, and names the command.
  expect(await imported(sandbox.write("event.jsonl", transcript("event")))).toMatchObject({ imported: 0 });
  expect((await analysis()).topTools.map(({ toolName }) => toolName)).toContain("Bash:git push");
});

test("a Zstandard file is read, and a file that is passed over is counted", async () => {
  const packed = Buffer.from(
    "KLUv/QRobQMA8oUSEaBvKBKxrz+rnfz3eDluX98V4F4uZKDzuv3x2emp69dao4keVc7nOi4ffOkR3MvJGernxTYYTg1b7ecguKe78+CS0iUHw/51sg0MAARSQdZI+AZkoczqNM+zByz5wlKk4EAr+bMCf7HlCRg/3/A=",
    "base64",
  );
  sandbox.write("archived_sessions/a.jsonl.zst", packed);
  sandbox.write("archived_sessions/cut.jsonl.zst", packed.subarray(0, 40));
  sandbox.write("archived_sessions/a.jsonl.xz", "");
  expect(await imported("archived_sessions")).toMatchObject({
    imported: 3,
    skippedRecords: [expect.stringContaining("cut.jsonl.zst: not read to its end")],
    filesWithoutCalls: 1,
    otherFiles: ["archived_sessions/a.jsonl.xz"],
  });
});

test("traces that are unsigned, malformed or too large once unpacked are refused", async () => {
  const post = async (body, more = {}) => {
    const headers = { authorization: `Bearer ${server.agentToken}`, "content-type": "application/x-protobuf", ...more };
    return (await fetch(`${server.url}/v1/traces`, { method: "POST", headers, body })).status;
  };
  expect(await post("", { authorization: "" })).toBe(401);
  expect(await post(Uint8Array.of(10, 99, 1))).toBe(400);
  expect(await post("[]", { "content-type": "application/json" })).toBe(400);
  expect(await post("plain", { "content-encoding": "gzip" })).toBe(400);
  expect(await post(gzipSync(Buffer.alloc(9 * 2 ** 20)), { "content-encoding": "gzip" })).toBe(413);
});

test("init --hooks keeps other settings, repeats harmlessly, and its command logs a call", async () => {
  const file = ".claude/settings.local.json";
  const theirs = { matcher: "Edit", hooks: [{ type: "command", command: "fmt" }] };
  const repo = sandbox.repo("repo", { [file]: { model: "m", hooks: { PostToolUse: [theirs] } } });
  const init = () => sandbox.cli(["init", "--hooks"], { cwd: repo.dir });
  await init();
  expect((await init()).stdout).toContain("hooks are already");
  const settings = JSON.parse(repo.read(file));
  const [ours] = settings.hooks.PostToolUseFailure;
  expect(settings).toEqual({ model: "m", hooks: { PostToolUse: [theirs, ours], PostToolUseFailure: [ours] } });
  expect(execSync(ours.hooks[0].command, { input: payload, env: sandbox.env, encoding: "utf8" })).toBe("");
  await until(() => existsSync(sandbox.path("home/.local/state/waybill/hooks/health/claude.posttoolusefailure.json")));
  expect(repo.git("check-ignore", "--no-index", file)).toBe(file);
  expect(await imported(sandbox.write("hooked.jsonl", transcript("hook")))).toMatchObject({
    imported: 0,
    duplicates: 1,
  });

  repo.write(file, "{ torn");
  expect((await init()).code).toBe(2);
  expect(repo.read(file)).toBe("{ torn");
});

test("the hook ends quietly when the server hangs or drops it, or the payload is torn", async () => {
  const runs = [
    { input: payload, env: await mockServer(() => {}) },
    { input: payload, env: await mockServer((request) => request.destroy()) },
    { input: "{" },
  ];
  for (const result of await Promise.all(runs.map((run) => server.cli(["hook"], run)))) {
    expect(result).toMatchObject({ code: 0, stdout: "", stderr: "" });
  }
});

test("--repo names the repository of every call", async () => {
  const file = sandbox.write("named.jsonl", jsonl([{ sessionId: "named", toolName: "Read", repo: "houston" }]));
  expect((await server.cli(["import", file, "--repo", " "])).code).toBe(2);
  await server.cli(["import", file, "--repo", "Storefront"]);
  const { filter, volume } = (await server.cli(["report", "--repo", "storefront", "--json"])).json();
  expect([filter.repo, volume.calls]).toEqual(["storefront", 1]);
});
