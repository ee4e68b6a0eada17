import { createHash } from "node:crypto";
import { once } from "node:events";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { Miniflare } from "miniflare";
import { afterAll, expect, onTestFinished, test } from "vitest";
import { ROOT, Sandbox } from "../support/sandbox.mjs";
import { mockCloudflare } from "./cloudflare.mjs";

const sandbox = new Sandbox();
const { account, env, close } = await mockCloudflare();
afterAll(() => Promise.all([sandbox.close(), close()]));

const migrations = readdirSync(join(ROOT, "migrations")).filter((name) => name.endsWith(".sql"));
const settings = () => readFileSync(join(ROOT, "wrangler.toml"), "utf8");
const sha256 = (text) => createHash("sha256").update(text).digest("hex");

async function deploy(...args) {
  const { child, output } = sandbox.spawn([join(ROOT, "dist/scripts/deploy.js"), ...args], { env });
  const [code] = await once(child, "close");
  return { code, ...output, token: /wb_admin_[\w-]{43}(?![\w-])/.exec(output.stdout)?.[0] };
}

test("the first deploy provisions, migrates, uploads, and prints the URL and a token", async () => {
  const before = settings();
  const { code, stdout, stderr, token } = await deploy();
  expect(code, stderr).toBe(0);
  expect(stdout).toContain("https://waybill.team.workers.dev/mcp");
  expect(account.secrets).toEqual({
    WAYBILL_SECRET: expect.stringMatching(/^[\w-]{43}$/),
    WAYBILL_OWNER_HASH: sha256(token),
  });
  expect(stdout + stderr).not.toContain(account.secrets.WAYBILL_SECRET);
  expect(account.uploads[0].migrated).toEqual(migrations);
  expect(account.uploads[0].bindings).toEqual(
    expect.arrayContaining([
      { type: "d1", name: "DB", id: account.databases[0].uuid },
      { type: "kv_namespace", name: "OAUTH_KV", namespace_id: account.namespaces[0].id },
    ]),
  );
  expect(account.uploads[0].observability).toEqual({ enabled: true, logs: { invocation_logs: false } });
  expect(settings()).toBe(before);
});

test("the uploaded bundle starts, and serves nothing without its secrets", async () => {
  const [{ modules, compatibility_date, compatibility_flags }] = account.uploads;
  const worker = new Miniflare({
    modules,
    compatibilityDate: compatibility_date,
    compatibilityFlags: compatibility_flags,
    cf: false,
  });
  onTestFinished(() => worker.dispose());
  for (const path of ["/", "/mcp", "/api/whoami"]) {
    const response = await worker.dispatchFetch(`http://localhost${path}`);
    expect([response.status, await response.text()]).toEqual([503, expect.stringContaining("npm run deploy")]);
  }
});

test("an upgrade applies the missing migration first, and keeps the resources and secrets", async () => {
  const before = structuredClone({
    databases: account.databases,
    namespaces: account.namespaces,
    secrets: account.secrets,
  });
  account.migrations.pop();
  expect(await deploy()).toMatchObject({ code: 0, token: undefined });
  expect(account).toMatchObject(before);
  expect(account.uploads.map(({ migrated }) => migrated)).toEqual([migrations, migrations]);
});

test.each([
  ["POST d1/database/:id/query", 0],
  ["GET workers/scripts/waybill/secrets", 1],
])("when %s fails, the deploy stops there and no secret changes", async (route, uploaded) => {
  const [secrets, uploads] = [{ ...account.secrets }, account.uploads.length];
  account.refuse = route;
  const result = await deploy();
  account.refuse = null;
  expect(result).toMatchObject({ code: 1, token: undefined, stderr: expect.stringContaining("same command again") });
  expect([account.secrets, account.uploads.length]).toEqual([secrets, uploads + uploaded]);
});

test("--new-owner-token replaces the owner's hash alone", async () => {
  const { WAYBILL_SECRET } = account.secrets;
  const { token } = await deploy("--new-owner-token");
  expect(account.secrets).toEqual({ WAYBILL_SECRET, WAYBILL_OWNER_HASH: sha256(token) });
});
