// Puts Waybill on a Cloudflare account, or upgrades it there. Every step is safe to repeat.
import { spawnSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { Command } from "commander";
import { parse, stringify } from "smol-toml";
import { newSecret, sha256 } from "../dist/cli/for-scripts.js";

const options = new Command("npm run deploy --")
  .option("--dry-run", "bundle and check the Worker, and send nothing")
  .option("--new-owner-token", "also replace the owner's admin token")
  .parse()
  .opts();

process.chdir(fileURLToPath(new URL("..", import.meta.url)));
const env = { ...process.env, WRANGLER_SEND_METRICS: "false", WRANGLER_HIDE_BANNER: "true" };

function fail(message) {
  console.error(`\n${message}`);
  process.exit(1);
}

/** With `input`, wrangler has no terminal and asks nothing. With `json`, its output is returned. */
function wrangler(args, { input, json, advice = "Fix what it reports, then run the same command again." } = {}) {
  const { status, stdout } = spawnSync(process.execPath, ["node_modules/wrangler/bin/wrangler.js", ...args], {
    env,
    input,
    encoding: "utf8",
    stdio: [input === undefined ? "inherit" : "pipe", json ? "pipe" : "inherit", "inherit"],
  });
  if (status !== 0) fail(`${stdout ?? ""}\`wrangler ${args.join(" ")}\` failed. ${advice}`);
  return json && JSON.parse(stdout);
}

function findOrCreate(find, create) {
  const found = find();
  if (found) return found;
  wrangler(create, { input: "" });
  return find() ?? fail(`\`wrangler ${create.join(" ")}\` made nothing that is listed yet. Run this again.`);
}

/** wrangler.toml with this account's ids, which `d1 migrations apply` needs and the repository must not hold. */
function provision() {
  const config = parse(readFileSync("wrangler.toml", "utf8"));
  const advice = "Sign in with `npx wrangler login`. With several accounts, set CLOUDFLARE_ACCOUNT_ID.";
  const list = (...args) => wrangler(args, { json: true, advice });
  config.main = resolve(config.main);
  for (const database of config.d1_databases) {
    const find = () => list("d1", "list", "--json").find(({ name }) => name === database.database_name)?.uuid;
    database.database_id ??= findOrCreate(find, ["d1", "create", database.database_name]);
    database.migrations_dir = resolve(database.migrations_dir);
  }
  for (const namespace of config.kv_namespaces) {
    const name = `${config.name}-${namespace.binding.toLowerCase().replaceAll("_", "-")}`;
    const find = () => list("kv", "namespace", "list").find(({ title }) => title === name)?.id;
    namespace.id ??= findOrCreate(find, ["kv", "namespace", "create", name]);
  }
  return config;
}

/** Migrates, then uploads. Gives the Worker's address. */
function release(config) {
  const dir = mkdtempSync(join(tmpdir(), "waybill-deploy-"));
  process.on("exit", () => rmSync(dir, { recursive: true, force: true }));
  const [file, report] = [join(dir, "wrangler.toml"), join(dir, "report.jsonl")];
  writeFileSync(file, stringify(config));
  // At a terminal wrangler would ask, and a no exits with 0.
  wrangler(["d1", "migrations", "apply", "DB", "--remote", "--config", file], { input: "" });
  env.WRANGLER_OUTPUT_FILE_PATH = report;
  wrangler(["deploy", "--keep-vars", "--config", file]);
  delete env.WRANGLER_OUTPUT_FILE_PATH;
  const entries = readFileSync(report, "utf8").trim().split("\n");
  const { targets } = entries.map((line) => JSON.parse(line)).find(({ type }) => type === "deploy");
  if (!targets) fail("The upload was declined. Run this again to finish.");
  const host = targets.find((target) => !target.startsWith("schedule:"))?.match(/^(?:https:\/\/)?([^/ ]+)/)[1];
  if (!host) fail("The Worker has no address. In wrangler.toml, give it a route or set workers_dev = true.");
  return `https://${host}`;
}

/** Runs after the upload, when the Worker exists, so that no error has to be taken for "there are none". */
function setSecrets() {
  const present = wrangler(["secret", "list", "--format", "json"], { json: true }).map(({ name }) => name);
  if (!present.includes("WAYBILL_SECRET")) wrangler(["secret", "put", "WAYBILL_SECRET"], { input: newSecret() });
  if (present.includes("WAYBILL_OWNER_HASH") && !options.newOwnerToken) return null;
  const token = `wb_admin_${newSecret()}`;
  const advice = "Run `npm run deploy -- --new-owner-token`.";
  wrangler(["secret", "put", "WAYBILL_OWNER_HASH"], { input: sha256(token), advice });
  return token;
}

// Without `--` before it, npm keeps the flag and passes it on as a variable.
if (options.dryRun || process.env.npm_config_dry_run === "true") {
  wrangler(["deploy", "--dry-run", "--outdir", ".wrangler/dry-run"]);
} else {
  const url = release(provision());
  const token = setSecrets();
  console.log(`\nWaybill is at ${url}\n  MCP URL      ${url}/mcp`);
  console.log(
    token
      ? `  admin token  ${token}

The token is shown only here. Use it now: its first use ends any earlier owner token.
  export WAYBILL_URL=${url} WAYBILL_TOKEN=${token}
  waybill grant list`
      : "Its tokens are unchanged. If the owner's is lost: npm run deploy -- --new-owner-token",
  );
}
