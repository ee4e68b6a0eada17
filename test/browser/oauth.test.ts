import { auth } from "@modelcontextprotocol/sdk/client/auth.js";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { afterAll, beforeAll, expect, test } from "vitest";
import { launchBrowser } from "../support/browser.mjs";
import { startEverything } from "../support/everything.mjs";
import { receiver } from "../support/receiver.mjs";
import { connect, Sandbox, until } from "../support/sandbox.mjs";

const sandbox = new Sandbox();
let server, browser, callback;

beforeAll(async () => {
  [server, browser, callback] = await Promise.all([
    sandbox.up(),
    launchBrowser(),
    receiver((_, response) => response.end("Done")),
  ]);
  await server.api("POST", "/api/servers", { name: "everything", url: await startEverything(sandbox) });
  await server.api("PUT", "/api/policies/reading", { source: 'version: "1"\ndefault: deny\nclasses: { Read: {} }' });
});
afterAll(() => Promise.all([browser.close(), callback.close(), sandbox.close()]));

/** What a client keeps between the steps. It registers one loopback port and is then called back on another. */
function provider(redirectUrl, registered = redirectUrl.replace(/:\d+/, ":1234")) {
  const kept = {};
  const keep = (name) => (value) => Object.assign(kept, { [name]: value });
  return {
    kept,
    redirectUrl,
    clientMetadata: {
      client_name: "<b>Editor</b>",
      redirect_uris: [registered],
      token_endpoint_auth_method: "none",
      grant_types: ["authorization_code", "refresh_token"],
    },
    clientInformation: () => kept.client,
    saveClientInformation: keep("client"),
    tokens: () => kept.tokens,
    saveTokens: keep("tokens"),
    codeVerifier: () => kept.verifier,
    saveCodeVerifier: keep("verifier"),
    redirectToAuthorization: keep("url"),
  };
}

async function consentPage(authProvider, serverUrl, token = server.adminToken) {
  const transport = new StreamableHTTPClientTransport(new URL(serverUrl), { authProvider });
  await expect(new Client({ name: "t", version: "1" }).connect(transport)).rejects.toThrow(/Unauthorized/);
  const page = await (await browser.newContext()).newPage();
  await page.goto(authProvider.kept.url.href);
  await page.getByLabel(/token/i).fill(token);
  await page.getByRole("button", { name: "Sign in" }).click();
  return page;
}

async function authorize(serverUrl, policy, token = undefined) {
  const authProvider = provider(`${callback.url}/back`);
  const page = await consentPage(authProvider, serverUrl, token);
  await page.getByRole("heading", { name: "Connect <b>Editor</b>?" }).waitFor();
  await page.getByLabel("Policy").selectOption(policy);
  callback.requests.length = 0;
  await page.getByRole("button", { name: "Allow" }).click();
  const { url } = await until(() => callback.requests.find((request) => request.url.startsWith("/back")));
  await auth(authProvider, { serverUrl, authorizationCode: new URL(url, callback.url).searchParams.get("code") });
  return authProvider.kept;
}

const refresh = ({ client }, refresh_token) =>
  fetch(`${server.url}/oauth/token`, {
    method: "POST",
    body: new URLSearchParams({ grant_type: "refresh_token", refresh_token, client_id: client.client_id }),
  });

test("the official client is authorized under a chosen policy, refreshes twice at once, and is revoked", async () => {
  const kept = await authorize(server.mcpUrl, "reading");
  const { call } = await connect(server.mcpUrl, kept.tokens.access_token);
  await call("list_learnings");
  await expect(call("start_dogfood_session", { loopType: "weekly_reset" })).rejects.toThrow(/reading@1/);
  await expect(connect(`${server.mcpUrl}/everything`, kept.tokens.access_token)).rejects.toThrow(/unknown or revoked/);

  const renewed = await Promise.all([1, 2, 3].map(async () => (await refresh(kept, kept.tokens.refresh_token)).json()));
  for (const { access_token, refresh_token } of renewed) {
    await connect(server.mcpUrl, access_token);
    expect((await refresh(kept, refresh_token)).status).toBe(200);
  }
  const { name } = await server.api("GET", "/api/whoami", undefined, renewed[0].access_token);
  await server.api("DELETE", `/api/grants/${name}`);
  await expect(call("list_learnings")).rejects.toThrow(/unknown or revoked/);
  expect((await refresh(kept, renewed[0].refresh_token)).status).toBe(400);
});

test("a token for one server or workspace opens no other", async () => {
  const { tokens } = await authorize(`${server.mcpUrl}/everything`, "reading");
  const upstream = await connect(`${server.mcpUrl}/everything`, tokens.access_token);
  expect((await upstream.call("echo", { message: "hi" }))[0].text).toBe("Echo: hi");
  await upstream.client.close();
  await expect(connect(server.mcpUrl, tokens.access_token)).rejects.toThrow(/unknown or revoked/);

  await (await server.connect()).call("record_learning", { key: "k", content: "c", category: "gotcha" });
  const other = await server.api("POST", "/api/workspaces", { name: "other" });
  const foreign = await authorize(server.mcpUrl, "default", other.token);
  expect((await (await connect(server.mcpUrl, foreign.tokens.access_token)).call("list_learnings")).count).toBe(0);
});

test("a custom scheme gets its code, or a refusal", async () => {
  for (const [button, answer] of [
    ["Allow", "code="],
    ["Deny", "error=access_denied"],
  ]) {
    const page = await consentPage(provider("editor://app/callback"), server.mcpUrl);
    const posted = page.waitForResponse(
      (response) => response.request().method() === "POST" && response.url().includes("/oauth/authorize"),
    );
    await page.getByRole("button", { name: button }).click({ noWaitAfter: true });
    expect((await posted).headers().location).toContain(`editor://app/callback?${answer}`);
  }
});
