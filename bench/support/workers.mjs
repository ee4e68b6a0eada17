import { createHash, randomUUID } from "node:crypto";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { build } from "esbuild";
import { Log, LogLevel, Miniflare } from "miniflare";
import { connect, ROOT } from "../../test/support/sandbox.mjs";
import { PEERS } from "./peers.mjs";

const { durableObjects, ...compatibility } = JSON.parse(readFileSync(join(ROOT, "dist/worker.json"), "utf8"));

/**
 * Runs a module of bench/workers on loopback, on Waybill's runtime and with its state on disk, until the suite ends.
 * It may import installed peers. `options` go to miniflare.
 */
export async function startWorker({ sandbox, defer }, entry, options = {}) {
  const home = sandbox.path(randomUUID());
  const outfile = join(home, "worker.js");
  await build({
    entryPoints: [join(ROOT, "bench/workers", entry)],
    outfile,
    bundle: true,
    format: "esm",
    target: "es2023",
    conditions: ["workerd", "worker", "browser"],
    external: ["node:*", "cloudflare:*"],
    nodePaths: [join(PEERS, "node_modules")],
    logLevel: "error",
  });
  const settings = {
    ...compatibility,
    modules: [{ type: "ESModule", path: outfile }],
    modulesRoot: home,
    defaultPersistRoot: join(home, "state"),
    host: "127.0.0.1",
    port: 0,
    cf: false,
    log: new Log(LogLevel.NONE),
    ...options,
  };
  const miniflare = new Miniflare(settings);
  defer(() => miniflare.dispose());
  const { origin, port } = await miniflare.ready;
  /** A new workerd process at the same URL, with the same state. */
  const restart = () => miniflare.setOptions({ ...settings, port: Number(port) });
  return { miniflare, url: origin, restart };
}

/** Each migration's statements, in order. */
export const migrations = () =>
  readdirSync(join(ROOT, "migrations"))
    .filter((name) => name.endsWith(".sql"))
    .sort()
    .map((name) => readFileSync(join(ROOT, "migrations", name), "utf8").split("--> statement-breakpoint"));

/** The built Worker with an empty D1, behind workers/metered.mjs or an `entry` around it. Its cron fires only on `tick`. */
export async function startWaybill(context, entry = "metered.mjs", options = {}) {
  const adminToken = `wb_admin_${randomUUID()}`;
  const { url, restart } = await startWorker(context, entry, {
    ...options,
    durableObjects,
    d1Databases: { DB: "waybill" },
    bindings: {
      WAYBILL_SECRET: randomUUID(),
      WAYBILL_OWNER_HASH: createHash("sha256").update(adminToken).digest("hex"),
      WAYBILL_LOCAL: "true",
    },
  });

  /** A `body` that is a string is sent as it is. */
  async function send(method, path, body) {
    const response = await fetch(url + path, {
      method,
      // A connection left idle through a long measurement may be closed just as it is used again.
      headers: { authorization: `Bearer ${adminToken}`, "content-type": "application/json", connection: "close" },
      body: typeof body === "string" ? body : JSON.stringify(body),
    });
    if (!response.ok) throw new Error(`${path}: ${response.status} ${await response.text()}`);
    return response.json();
  }
  const post = (path, body = {}) => send("POST", path, body);
  const sql = (query, body = "") => post(`/bench/sql?${new URLSearchParams({ query })}`, body);

  for (const statements of migrations()) await post("/bench/batch", statements);
  const { token } = await post("/api/grants", { name: "bench", kind: "agent" });
  return {
    url,
    adminToken,
    env: { WAYBILL_URL: url, WAYBILL_TOKEN: token },
    token,
    restart,
    post,
    applyPolicy: (name, policy) => send("PUT", `/api/policies/${name}`, { source: JSON.stringify(policy) }),
    /** The rows of one statement, run inside the Worker. `body` is its parameter, if it has one. */
    sql,
    /** Reading the log writes what is waiting. */
    flushLog: () => send("GET", "/api/decisions?limit=1"),
    tick: () => post("/bench/tick"),
    async connect() {
      const { client, call } = await connect(`${url}/mcp`, token);
      context.defer(() => client.close());
      return call;
    },
    /** The rows that D1 reads and writes during `work`. Metering changes timings. */
    async bill(work) {
      await post("/bench/meter/start");
      await work();
      return post("/bench/meter/stop");
    },
  };
}
