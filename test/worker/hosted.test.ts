import { runInDurableObject } from "cloudflare:test";
import { env } from "cloudflare:workers";
import { createHash } from "node:crypto";
import { afterEach, expect, test, vi } from "vitest";
import { judgeByModel } from "../../src/dogfood/model-judge.ts";
import { perDimension } from "../../src/protocol/rubric.ts";
import { bench } from "./runs-support.ts";
import { api, cron, dial, grant, send, workspace } from "./support.ts";

/** What only Cloudflare does, played by a stand-in for the part that does it. */

afterEach(() => vi.restoreAllMocks());

test("the Workers AI judge is given room for its answer", async () => {
  const run = vi.fn(async () => ({ response: JSON.stringify(perDimension(() => ({ score: 4, reason: "r" }))) }));
  const scoring = await judgeByModel({ WAYBILL_JUDGE_MODEL: "@cf/model", AI: { run } }, {});
  expect([scoring.unjudged, run.mock.calls[0][1].max_tokens]).toEqual([null, 4096]);
});

test("silent webhooks leave a connection for the others, and a report's id is its workspace's own", async () => {
  const spaces = [await workspace(), await workspace()];
  const sent = [];
  let [open, most] = [0, 0];
  vi.spyOn(globalThis, "fetch").mockImplementation(async (url, { headers }) => {
    most = Math.max(most, ++open);
    await scheduler.wait(30);
    open--;
    if (url.includes("dead")) throw new Error("Timed out");
    sent.push(headers["webhook-id"]);
    return new Response();
  });
  for (const { manage } of spaces) {
    for (const host of [...Array(9).fill("dead"), "well"])
      await manage("POST", "/api/webhooks", { url: `http://127.0.0.1:1/${host}` });
    await manage("POST", "/api/calls", { calls: [{ sessionId: "s", toolName: "t" }] });
  }
  await cron(Date.now() + 86_400_000 + 120_000);
  const daily = sent.filter((id) => id.includes("daily"));
  expect([most, daily.length, new Set(daily).size]).toEqual([5, 2, 2]);
});

test("a client with a metadata document is authorized, though KV takes one write a second to a key", async () => {
  const [client_id, redirect_uri] = ["https://editor.example.com/client.json", "http://127.0.0.1:1/back"];
  const document = {
    client_id,
    client_name: "Editor",
    redirect_uris: [redirect_uri],
    token_endpoint_auth_method: "none",
  };
  const fetched = vi.spyOn(globalThis, "fetch").mockImplementation(async () => Response.json(document));
  const kv = Object.getPrototypeOf(env.OAUTH_KV);
  const [{ put }, written] = [kv, new Map()];
  vi.spyOn(kv, "put").mockImplementation(async function (key, ...rest) {
    if (Date.now() - written.get(key) < 1000) throw new Error("KV PUT failed: 429 Too Many Requests");
    written.set(key, Date.now());
    return put.call(this, key, ...rest);
  });
  const cookie = (await send((await api("POST", "/api/sign-in-links")).path)).headers.get("set-cookie").split(";")[0];
  const code_verifier = "v".repeat(43);
  const code_challenge = createHash("sha256").update(code_verifier).digest("base64url");
  const pathFor = (client_id) =>
    `/oauth/authorize?${new URLSearchParams({ client_id, redirect_uri, response_type: "code", code_challenge, code_challenge_method: "S256" })}`;
  const exchange = (code) =>
    send("/oauth/token", {
      method: "POST",
      body: new URLSearchParams({ grant_type: "authorization_code", code, client_id, redirect_uri, code_verifier }),
    });
  expect([
    (await send(pathFor("https://10.0.0.1/client.json"), { headers: { cookie } })).status,
    (await exchange("x")).status,
  ]).toEqual([400, 400]);
  expect(fetched).not.toHaveBeenCalled();

  const page = await (await send(pathFor(client_id), { headers: { cookie } })).text();
  expect(page).toContain("editor.example.com");
  const body = new URLSearchParams({
    csrf: /name="csrf" value="(\w+)"/.exec(page)[1],
    policy: "default",
    decision: "allow",
  });
  const allowed = await send(pathFor(client_id), { method: "POST", headers: { cookie }, body });
  const tokens = await (await exchange(new URL(allowed.headers.get("location")).searchParams.get("code"))).json();
  expect((await api("GET", "/api/whoami", undefined, tokens.access_token)).name).toMatch(/-Editor$/);
});

test("output keeps its order when calls to the run's object overtake one another", async () => {
  const { name, runner, start, call } = await bench();
  const own = await runner("/src/repo");
  const { runId } = await start();
  const { job, fence } = await own.next("lease");
  await runInDurableObject(env.CHECKOUTS.getByName(`${name}/repo`), async (checkout, state) => {
    const delays = [75, 50, 25, 0];
    const getByName = (id) => ({
      async report(...args) {
        await scheduler.wait(delays.shift());
        return env.RUNS.getByName(id).report(...args);
      },
    });
    checkout.env = { ...checkout.env, RUNS: { getByName } };
    // The test pool's wrapper loads the module for each message, and so may itself pass them on out of order.
    const [socket] = state.getWebSockets();
    const message = (text) =>
      JSON.stringify({
        jobId: job.id,
        fence,
        chunks: [{ id: text, commandId: "1.c", label: "c", stream: "stdout", text }],
      });
    await Promise.all([..."abcd"].map((text) => checkout.webSocketMessage(socket, message(text))));
  });
  const output = async () => (await call("get_delivery_run_output", { runId })).chunks.map(({ text }) => text).join("");
  expect(await output()).toBe("abcd");
});

test("a runner whose token has expired is given no job", async () => {
  const { admin, start } = await bench();
  const own = await dial(await grant("runner", { expiresAt: Date.now() + 1000 }, admin));
  await scheduler.wait(1100);
  await start();
  expect([await own.closed, own.inbox.lease]).toEqual([4000, []]);
});
