// The Worker under `wrangler dev`, which reloads on every edit: migrated, with its tokens printed.
import { execFileSync, spawn } from "node:child_process";
import { setTimeout as sleep } from "node:timers/promises";
import { parseArgs } from "node:util";
import { writePrivate } from "../src/local/files.ts";
import { openData } from "../src/local/instance.ts";
import { holdFolder } from "../src/local/lock.ts";
import { localBindings, provision } from "../src/local/provision.ts";

const { port } = parseArgs({ options: { port: { type: "string", default: "8787" } } }).values;
const env = { ...process.env, WRANGLER_SEND_METRICS: "false", CLOUDFLARE_CF_FETCH_ENABLED: "false" };
const { data, credentials } = openData(".wrangler/waybill");
if (!(await holdFolder(data))) throw new Error("`npm run dev` is already running.");
const variables = `${data}/variables.env`;
writePrivate(
  variables,
  Object.entries(localBindings(credentials))
    .map(([name, value]) => `${name}=${value}\n`)
    .join(""),
);

execFileSync("wrangler", ["d1", "migrations", "apply", "DB", "--local"], {
  env: { ...env, CI: "true" },
  stdio: ["ignore", "ignore", "inherit"],
});
const wrangler = spawn("wrangler", ["dev", "--ip", "127.0.0.1", "--port", port, "--env-file", variables], {
  env,
  stdio: ["ignore", "inherit", "inherit"],
});
wrangler.on("exit", (code) => process.exit(code ?? 0));
for (const signal of ["SIGINT", "SIGTERM"] as const) process.on(signal, () => wrangler.kill(signal));

const url = `http://127.0.0.1:${port}`;
while (!(await fetch(url).catch(() => null))) await sleep(300);
const { agentToken, runnerToken, adminToken } = await provision({ url, data, repo: null }, credentials);
console.log(JSON.stringify({ url, mcpUrl: `${url}/mcp`, agentToken, runnerToken, adminToken }));
console.log("For a runner: npm run -s waybill -- runner --repo PATH");
