import type { ChildProcess } from "node:child_process";
import { subscribe, unsubscribe } from "node:diagnostics_channel";
import { once } from "node:events";
import { readdirSync, readFileSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { Log, LogLevel, Miniflare } from "miniflare";
import { messageOf, Problem } from "../platform/errors.ts";
import { readJson } from "./files.ts";
import { packageFile } from "./home.ts";
import { MIGRATIONS_TABLE } from "./migrations-table.ts";
import { tieToThisProcess } from "./watchdog.ts";

/** The settings of wrangler.toml that the build copies to dist/worker.json. */
interface Manifest {
  compatibilityDate: string;
  compatibilityFlags: string[];
  durableObjects: Record<string, { className: string; useSQLite: boolean }>;
}

/** Applies pending D1 migrations, each in one transaction, and records them in the same table as wrangler does. */
async function migrate(db: Awaited<ReturnType<Miniflare["getD1Database"]>>): Promise<void> {
  const [, applied] = await db.batch<{ name: string }>([
    db.prepare(MIGRATIONS_TABLE),
    db.prepare("SELECT name FROM d1_migrations"),
  ]);
  const done = applied?.results.map(({ name }) => name) ?? [];
  const files = readdirSync(packageFile("migrations")).filter((name) => name.endsWith(".sql"));
  if (done.some((name) => !files.includes(name))) {
    throw new Problem("conflict", "This data was written by a newer Waybill. Upgrade, or pass another --data folder.");
  }
  for (const name of files.filter((file) => !done.includes(file)).sort()) {
    const statements = readFileSync(packageFile(`migrations/${name}`), "utf8").split("--> statement-breakpoint");
    await db.batch([
      ...statements.map((statement) => db.prepare(statement)),
      db.prepare("INSERT INTO d1_migrations (name) VALUES (?)").bind(name),
    ]);
  }
}

/** The lines that workerd prints when a client hangs up, which is no fault, and its stacks of bare addresses. */
export const PEER_LEFT = /^(exception = )?(workerd|kj)\/.*: disconnected: |^stack:( +(\S+@)?[\da-f]+)* *$/;

export class PortInUse extends Problem {
  constructor(port: number, cause: string) {
    super("conflict", `Port ${port} cannot be used (${cause}). Pass another as --port.`);
  }
}

/** Throws if the port is taken. It is checked first because workerd would fail with a crash dump. */
async function checkPortFree(port: number): Promise<void> {
  const probe = createServer().listen(port, "127.0.0.1");
  await once(probe, "listening").catch(({ code }) => {
    throw new PortInUse(port, code);
  });
  await once(probe.close(), "close");
}

export interface LocalWorker {
  url: string;
  /** Resolves if workerd stops. */
  exited: Promise<unknown>;
  stop(): Promise<void>;
}

/** Starts the Worker that is deployed, but locally: on loopback, migrated, and with its state in `data`. */
export async function startWorker(data: string, port: number, bindings: Record<string, string>): Promise<LocalWorker> {
  const { compatibilityDate, compatibilityFlags, durableObjects } = readJson<Manifest>(
    packageFile("dist/worker.json"),
  ) as Manifest;
  await checkPortFree(port);
  const children: ChildProcess[] = [];
  const onChild = (message: unknown) => children.push((message as { process: ChildProcess }).process);
  subscribe("child_process", onChild);
  const miniflare = new Miniflare({
    name: "waybill",
    modules: [{ type: "ESModule", path: packageFile("dist/worker.js") }],
    modulesRoot: packageFile("dist"),
    compatibilityDate,
    compatibilityFlags,
    durableObjects,
    d1Databases: { DB: "waybill" },
    kvNamespaces: ["OAUTH_KV"],
    bindings,
    defaultPersistRoot: join(data, "state"),
    host: "127.0.0.1",
    port,
    cf: false,
    log: new Log(LogLevel.NONE),
    handleRuntimeStdio(stdout: NodeJS.ReadableStream, stderr: NodeJS.ReadableStream) {
      const workerd = children.findLast(({ spawnfile }) => spawnfile.includes("workerd"));
      if (workerd) tieToThisProcess(workerd);
      for (const stream of [stdout, stderr])
        createInterface({ input: stream }).on("line", (line) => PEER_LEFT.test(line) || console.error(line));
    },
  });
  try {
    const url = (await miniflare.ready).origin;
    const workerd = children.findLast(({ spawnfile }) => spawnfile.includes("workerd"));
    const exited = new Promise((resolve) => workerd?.once("exit", resolve));
    await migrate(await miniflare.getD1Database("DB"));
    // Nothing fires crons locally, so this does: now, and every minute.
    const fire = async () =>
      ((await miniflare.getWorker()) as unknown as { scheduled(event: object): Promise<void> }).scheduled({
        cron: "* * * * *",
      });
    const cron = () => void fire().catch((error) => console.error(`The cron failed: ${messageOf(error)}`));
    setInterval(cron, 60_000).unref();
    cron();
    return { url, exited, stop: () => miniflare.dispose() };
  } catch (error) {
    await miniflare.dispose().catch(() => {});
    if (error instanceof Problem) throw error;
    // Another program took the port after it was found free.
    if (/address (already )?in use/i.test(messageOf(error))) throw new PortInUse(port, "EADDRINUSE");
    throw new Problem("unavailable", `The server could not start: ${messageOf(error)}`);
  } finally {
    unsubscribe("child_process", onChild);
  }
}
