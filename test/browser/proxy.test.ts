import { execFileSync, spawn, spawnSync } from "node:child_process";
import { createHash } from "node:crypto";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { request } from "node:http";
import { afterAll, beforeAll, expect, test } from "vitest";
import { launchBrowser } from "../support/browser.mjs";
import { freePort } from "../support/everything.mjs";
import { receiver } from "../support/receiver.mjs";
import { CLI, ROOT, Sandbox } from "../support/sandbox.mjs";

/** A team's own server, set up from the files in docs/hosting.md: nginx with TLS, on loopback. */

const sandbox = new Sandbox();
const block = (language) =>
  new RegExp(`\`\`\`${language}\n(.*?)\`\`\``, "s").exec(readFileSync(`${ROOT}docs/hosting.md`, "utf8"))[1];
const [certificate, key] = [sandbox.path("cert.pem"), sandbox.path("key.pem")];
const HOST = "127.0.0.2";
let nginx, browser, callback, ready, url, port;

beforeAll(async () => {
  const tlsPort = await freePort();
  [port, url] = [await freePort(), `https://localhost:${tlsPort}`];
  const subject = ["-subj", "/CN=localhost", "-addext", "subjectAltName=DNS:localhost"];
  execFileSync(
    "openssl",
    ["req", "-x509", "-newkey", "rsa:2048", "-nodes", "-keyout", key, "-out", certificate, ...subject],
    { stdio: "ignore" },
  );
  const site = block("nginx")
    .replace("listen 443", `listen 127.0.0.1:${tlsPort}`)
    .replace(/(ssl_certificate) .*;/, `$1 ${certificate};`)
    .replace(/(ssl_certificate_key) .*;/, `$1 ${key};`)
    .replace("127.0.0.1:8787", `${HOST}:${port}`);
  const folders = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map(
    (name) => `${name}_temp_path ${sandbox.path(name)};`,
  );
  const config = `daemon off; master_process off; pid ${sandbox.path("pid")}; events {} http { access_log off; ${folders.join("")} ${site} }`;
  nginx = spawn("/usr/sbin/nginx", ["-e", "stderr", "-c", sandbox.write("nginx.conf", config)], { stdio: "inherit" });
  const up = sandbox.start(["up", "--json", "--no-runner", "--host", HOST, "--port", `${port}`, "--public-url", url]);
  [ready, browser, callback] = await Promise.all([
    up.firstLine().then(JSON.parse),
    launchBrowser(),
    receiver((_, response) => response.end("Done")),
  ]);
});
afterAll(() => Promise.all([nginx.kill(), browser.close(), callback.close(), sandbox.close()]));

const remotely = (token) => ({ WAYBILL_URL: url, WAYBILL_TOKEN: token, NODE_EXTRA_CA_CERTS: certificate });

test("a link signs a browser in at the consent page, where a double click authorizes a client once", async () => {
  const context = await browser.newContext({ ignoreHTTPSErrors: true });
  const [page, http] = [await context.newPage(), context.request];
  const { resource, authorization_servers } = await (
    await http.get(`${url}/.well-known/oauth-protected-resource/mcp`)
  ).json();
  const server = await (await http.get(`${authorization_servers[0]}/.well-known/oauth-authorization-server`)).json();
  expect([resource, ready.mcpUrl, server.token_endpoint]).toEqual([`${url}/mcp`, `${url}/mcp`, `${url}/oauth/token`]);
  const [redirect_uri, code_verifier] = [`${callback.url}/back`, "v".repeat(43)];
  const data = { client_name: "Editor", redirect_uris: [redirect_uri], token_endpoint_auth_method: "none" };
  const { client_id } = await (await http.post(server.registration_endpoint, { data })).json();
  const code_challenge = createHash("sha256").update(code_verifier).digest("base64url");
  const query = {
    client_id,
    redirect_uri,
    resource,
    response_type: "code",
    code_challenge,
    code_challenge_method: "S256",
  };
  await page.goto(`${server.authorization_endpoint}?${new URLSearchParams(query)}`);
  await page.goto((await sandbox.cli(["dashboard"], { env: { WAYBILL_TOKEN: ready.adminToken } })).stdout.trim());
  await page.getByRole("button", { name: "Allow" }).dblclick({ delay: 5, noWaitAfter: true });
  await expect.poll(() => page.url(), { timeout: 20_000 }).toContain("/back?");
  const form = {
    grant_type: "authorization_code",
    code: new URL(page.url()).searchParams.get("code"),
    client_id,
    redirect_uri,
    code_verifier,
    resource,
  };
  const { access_token } = await (await http.post(server.token_endpoint, { form })).json();
  expect((await sandbox.cli(["runs"], { env: remotely(access_token) })).stdout).toContain("No runs yet");
  expect((await sandbox.cli(["grant", "list"])).stdout.match(/-Editor/g)).toHaveLength(1);
  expect(await context.cookies(url)).toMatchObject([{ name: "__Host-waybill", secure: true }]);
});

test("a runner's socket carries a run through the proxy", async () => {
  const repo = sandbox.repo("repo", { "waybill.json": { checks: [{ name: "ok", command: "true" }] } });
  await sandbox.runner({ url, runnerToken: ready.runnerToken }, repo, [], { NODE_EXTRA_CA_CERTS: certificate });
  const run = await sandbox.cli(["run", "Check", "--checkout", "repo", "--json"], { env: remotely(ready.agentToken) });
  expect(run.json().verification.verified).toBe(true);
});

test.each([
  [200, "/sign-in", () => ({ origin: url })],
  [403, "/sign-in", () => ({ host: "evil.example.com" })],
  [403, "/sign-in", () => ({ origin: "http://localhost:3000" })],
  [403, "/sign-in", () => ({ host: "evil.example.com", "mf-original-url": "http://localhost/sign-in" })],
  [401, "/cdn-cgi/platform-proxy", () => ({ "mf-op": "GET" })],
])("the address behind the proxy answers %d to %s with %s", async (status, path, headers) => {
  const [response] = await once(
    request({ host: HOST, port, path, headers: { host: "localhost", ...headers() } }).end(),
    "response",
  );
  expect(response.resume().statusCode).toBe(status);
});

test("systemd accepts the unit", () => {
  const unit = sandbox.write(
    "waybill.service",
    block("ini").replace("/usr/local/bin/waybill", `${process.execPath} ${CLI}`),
  );
  expect(spawnSync("systemd-analyze", ["verify", unit], { encoding: "utf8" })).toMatchObject({ status: 0, stderr: "" });
});
