import { execFileSync } from "node:child_process";
import { setTimeout as sleep } from "node:timers/promises";
import { afterAll, expect, onTestFinished, test } from "vitest";
import { openBridge } from "../support/bridge.mjs";
import { oauthUpstream } from "../support/oauth-upstream.mjs";
import { Sandbox } from "../support/sandbox.mjs";

const sandbox = new Sandbox();
const server = await sandbox.up();
afterAll(() => sandbox.close());

async function added(name, { lifetime = 3600, registers = true } = {}, ...args) {
  const upstream = await oauthUpstream({ registers });
  onTestFinished(upstream.close);
  upstream.state.lifetime = lifetime;
  const result = await server.cli(["server", "add", name, upstream.url, "--observe", ...args]);
  return { ...upstream, ...result, link: /^http.*\/authorize\S+/m.exec(result.stdout)?.[0] };
}
const statusOf = async (name) =>
  (await server.cli(["server", "list"])).stdout.split("\n").find((row) => row.startsWith(name));
const twenty = (call) => Promise.all(Array.from({ length: 20 }, () => call("get_issue")));

test("after a sign-in, 20 calls across an expiry make one refresh, whether it was foreseen or not", async () => {
  const { link, state, url } = await added("issues", { lifetime: 2 });
  expect(await statusOf("issues")).toContain("needs a person to sign in");
  const landed = await fetch(link);
  expect([await landed.text(), state.asked.resource, state.asked.scope]).toEqual([
    expect.stringContaining("Signed in"),
    url,
    "tools",
  ]);
  state.lifetime = 3600;
  // A second click on the same link changes nothing.
  expect((await fetch(landed.url)).status).toBe(200);
  const { call } = await server.connect(undefined, "/mcp/issues");
  await sleep(2000);
  expect([(await twenty(call)).length, state.refreshes, state.calls]).toEqual([20, 1, 20]);
  state.access = "withdrawn early";
  expect([(await twenty(call)).length, state.refreshes, state.calls]).toEqual([20, 2, 40]);
  expect(await statusOf("issues")).toMatch(/ 2 +working/);
  expect(() => execFileSync("grep", ["-rq", state.refresh, sandbox.path("data")])).toThrow();
  expect(
    (await server.cli(["policy", "check", "-", "--server", "issues"], { input: 'version: "1"\ndefault: allow' }))
      .stdout,
  ).toContain("find has anyOf at the top");

  Object.assign(state, { access: null, refresh: null });
  await expect(call("get_issue")).rejects.toThrow(/needs a person to sign in.*did not run/);
  expect([await statusOf("issues"), state.refreshes]).toEqual([expect.stringContaining("not working"), 3]);
});

test("the stdio bridge opens a new session when the server has forgotten its own", async () => {
  const { link, state } = await added("bridged");
  await fetch(link);
  const { call } = await openBridge(sandbox, sandbox.dir, ["--server", "bridged"]);
  await call("get_issue");
  state.session = "after a restart";
  expect([(await twenty(call)).length, state.calls]).toEqual([20, 21]);
});

test("a sign-in that was replaced or forged gives no token", async () => {
  const { link, url } = await added("twice");
  await server.cli(["server", "add", "twice", url]);
  expect((await fetch(link)).status).toBe(400);
  expect((await fetch(`${server.url}/oauth/upstream?code=code&state=forged`)).status).toBe(400);
});

test("a server that registers no client asks for one", async () => {
  expect((await added("manual", { registers: false })).stderr).toContain("--client-id");
  const { link } = await added("manual", { registers: false }, "--client-id", "ours", "--client-secret", "hush");
  expect([new URL(link).searchParams.get("client_id"), (await fetch(link)).status]).toEqual(["ours", 200]);
});

test("a legacy SSE address is named as one, and a server that has stopped is listed so", async () => {
  const { origin, close } = await added("unused");
  expect((await server.cli(["server", "add", "old", `${origin}/sse`])).stdout).toContain("legacy HTTP+SSE");
  close();
  expect(await statusOf("old")).toContain("not working: The tools of old could not be listed");
});
