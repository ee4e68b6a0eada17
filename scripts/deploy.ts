// Puts Waybill on a Cloudflare account, or upgrades it there. Every step is safe to repeat.
import { spawnSync } from "node:child_process";
import { mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { Command } from "commander";
import { parse, stringify } from "smol-toml";
import { packageFile } from "../src/local/home.ts";
import { MIGRATIONS_TABLE } from "../src/local/migrations-table.ts";
import { newSecret, sha256 } from "../src/platform/crypto.ts";

/** The parts of wrangler.toml that a deploy reads or fills in. */
type Config = {
  name: string;
  main: string;
  d1_databases: { database_name: string; database_id?: string; migrations_dir: string }[];
  kv_namespaces: { binding: string; id?: string }[];
};

interface WranglerOptions {
  /** Its standard input. Given any, wrangler has no terminal and asks nothing. */
  input?: string;
  /** Returns what it prints in place of showing it. */
  capture?: boolean;
  /** What to tell the user if it fails. */
  advice?: string;
}

const options = new Command("npm run deploy --")
  .option("--dry-run", "bundle and check the Worker, and send nothing")
  .option("--new-owner-token", "also replace the owner's admin token")
  .parse()
  .opts<{ dryRun?: true; newOwnerToken?: true }>();

process.chdir(packageFile("."));
const env: NodeJS.ProcessEnv = { ...process.env, WRANGLER_SEND_METRICS: "false", WRANGLER_HIDE_BANNER: "true" };

function fail(message: string): never {
  console.error(`\n${message}`);
  process.exit(1);
}

function wrangler(
  args: string[],
  { input, capture, advice = "Fix what it reports, then run the same command again." }: WranglerOptions = {},
): string {
  const { status, stdout } = spawnSync(process.execPath, ["node_modules/wrangler/bin/wrangler.js", ...args], {
    env,
    input,
    encoding: "utf8",
    stdio: [input === undefined ? "inherit" : "pipe", capture ? "pipe" : "inherit", "inherit"],
  });
  if (status !== 0) fail(`${stdout ?? ""}\`wrangler ${args.join(" ")}\` failed. ${advice}`);
  return stdout;
}

const listed = <Item>(args: string[], advice?: string): Item[] => JSON.parse(wrangler(args, { capture: true, advice }));

function findOrCreate(find: () => string | undefined, create: string[]): string {
  const found = find();
  if (found) return found;
  wrangler(create, { input: "" });
  return find() ?? fail(`\`wrangler ${create.join(" ")}\` made nothing that is listed yet. Run this again.`);
}

/** wrangler.toml with this account's ids, which `d1 execute` needs and the repository must not hold. */
function provision(): Config {
  const config = parse(readFileSync("wrangler.toml", "utf8")) as Config;
  const advice = "Sign in with `npx wrangler login`. With several accounts, set CLOUDFLARE_ACCOUNT_ID.";
  const databases = () => listed<{ name: string; uuid: string }>(["d1", "list", "--json"], advice);
  const namespaces = () => listed<{ title: string; id: string }>(["kv", "namespace", "list"], advice);
  config.main = resolve(config.main);
  for (const database of config.d1_databases) {
    const find = () => databases().find(({ name }) => name === database.database_name)?.uuid;
    database.database_id ??= findOrCreate(find, ["d1", "create", database.database_name]);
    database.migrations_dir = resolve(database.migrations_dir);
  }
  for (const namespace of config.kv_namespaces) {
    const name = `${config.name}-${namespace.binding.toLowerCase().replaceAll("_", "-")}`;
    const find = () => namespaces().find(({ title }) => title === name)?.id;
    namespace.id ??= findOrCreate(find, ["kv", "namespace", "create", name]);
  }
  return config;
}

/**
 * Applies the missing migrations, each with its record in one transaction. They go through D1's import, since the query
 * API that `d1 migrations apply` uses splits statements itself, and has cut triggers in two.
 */
function migrate(dir: string, configFile: string): void {
  // At a terminal wrangler would ask, and a no exits with 0.
  const execute = (args: string[], capture = false) =>
    wrangler(["d1", "execute", "DB", "--remote", "--config", configFile, ...args], { input: "", capture });
  execute(["--json", "--command", MIGRATIONS_TABLE], true);
  const [{ results }]: [{ results: { name: string }[] }] = JSON.parse(
    execute(["--json", "--command", "SELECT name FROM d1_migrations"], true),
  );
  const names = readdirSync("migrations").filter((name) => name.endsWith(".sql"));
  for (const name of names.filter((known) => !results.some((applied) => applied.name === known)).sort()) {
    const sql = readFileSync(join("migrations", name), "utf8").replaceAll("\r\n", "\n");
    writeFileSync(join(dir, name), `${sql}\nINSERT INTO d1_migrations (name) VALUES ('${name}');\n`);
    execute(["--file", join(dir, name)]);
  }
}

/** Migrates, then uploads. Gives the Worker's address. */
function release(config: Config): string {
  const dir = mkdtempSync(join(tmpdir(), "waybill-deploy-"));
  process.on("exit", () => rmSync(dir, { recursive: true, force: true }));
  const [file, report] = [join(dir, "wrangler.toml"), join(dir, "report.jsonl")];
  writeFileSync(file, stringify(config));
  migrate(dir, file);
  env.WRANGLER_OUTPUT_FILE_PATH = report;
  wrangler(["deploy", "--keep-vars", "--config", file]);
  delete env.WRANGLER_OUTPUT_FILE_PATH;
  const lines = readFileSync(report, "utf8").trim().split("\n");
  const entries: { type: string; targets?: string[] }[] = lines.map((line) => JSON.parse(line));
  const targets = entries.find(({ type }) => type === "deploy")?.targets;
  if (!targets) fail("The upload was declined. Run this again to finish.");
  const host = targets.find((target) => !target.startsWith("schedule:"))?.match(/^(?:https:\/\/)?([^/ ]+)/)?.[1];
  if (!host) fail("The Worker has no address. In wrangler.toml, give it a route or set workers_dev = true.");
  return `https://${host}`;
}

/**
 * Sets the missing secrets, and gives the owner's token if it made one. It runs after the upload, when the Worker
 * exists, so that no error has to be taken for "there are none".
 */
function setSecrets(): string | null {
  const present = listed<{ name: string }>(["secret", "list", "--format", "json"]).map(({ name }) => name);
  if (!present.includes("WAYBILL_SECRET"))
    wrangler(["secret", "put", "WAYBILL_SECRET"], { input: process.env.WAYBILL_SECRET || newSecret() });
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
