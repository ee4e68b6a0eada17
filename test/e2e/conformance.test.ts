import { once } from "node:events";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { startEverything, withToken } from "../support/everything.mjs";
import { ROOT, Sandbox } from "../support/sandbox.mjs";

const sandbox = new Sandbox();
let server;
beforeAll(async () => {
  server = await sandbox.up();
});
afterAll(() => sandbox.close());

/** Whether each scenario of the official suite passed. */
async function scenarios(url, token) {
  const proxy = token && (await withToken(url, token));
  const { child, output } = sandbox.spawn([
    join(ROOT, "node_modules/@modelcontextprotocol/conformance/dist/index.js"),
    "server",
    "--url",
    proxy?.url ?? url,
  ]);
  await once(child, "close");
  proxy?.close();
  const rows = [...output.stdout.matchAll(/^([✓✗]) ([\w-]+): \d+ passed/gm)];
  expect(rows.length).toBeGreaterThan(20);
  const named = (mark) => rows.filter((row) => row[1] === mark).map((row) => row[2]);
  console.log(`${url}: ${named("✓").length} of ${rows.length} scenarios pass`);
  return { passed: named("✓"), failed: named("✗") };
}

test("through the gateway, an upstream passes whatever it passes directly", async () => {
  const upstream = await startEverything(sandbox);
  await server.api("POST", "/api/servers", { name: "everything", url: upstream });
  await server.api("PUT", "/api/policies/everything", { source: 'version: "1"\ndefault: allow' });
  const [direct, proxied] = await Promise.all([
    scenarios(upstream),
    scenarios(`${server.mcpUrl}/everything`, server.agentToken),
  ]);
  expect(direct.passed.length).toBeGreaterThan(8);
  expect(proxied.passed).toEqual(expect.arrayContaining(direct.passed));
});

test("our own endpoint fails only what needs the suite's fixtures or a capability it does not declare", async () => {
  const { passed, failed } = await scenarios(server.mcpUrl, server.agentToken);
  const fixtures = /^(tools-call-|elicitation-|resources-(read-|templates-read))/;
  const undeclared = /^(logging-|completion-|prompts-|resources-(un)?subscribe)/;
  expect(failed.filter((name) => !fixtures.test(name) && !undeclared.test(name))).toEqual([]);
  expect(passed).toEqual(
    expect.arrayContaining(["server-initialize", "tools-list", "resources-list", "dns-rebinding-protection"]),
  );
});

test("the Inspector's CLI calls a tool", async () => {
  const target = [server.mcpUrl, "--transport", "http", "--header", `Authorization: Bearer ${server.agentToken}`];
  const call = [
    "--method",
    "tools/call",
    "--tool-name",
    "start_dogfood_session",
    "--tool-arg",
    "loopType=weekly_reset",
  ];
  const folder = join(ROOT, "node_modules/@modelcontextprotocol/inspector-cli/build");
  const { child, output } = sandbox.spawn(["index.js", ...target, ...call], { cwd: folder });
  await once(child, "close");
  expect(JSON.parse(output.stdout).structuredContent).toMatchObject({ loopType: "weekly_reset" });
});
