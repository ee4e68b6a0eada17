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
  const miniflare = new Miniflare({
    ...compatibility,
    modules: [{ type: "ESModule", path: outfile }],
    modulesRoot: home,
    defaultPersistRoot: join(home, "state"),
    host: "127.0.0.1",
    port: 0,
    cf: false,
    log: new Log(LogLevel.NONE),
    ...options,
  });
  defer(() => miniflare.dispose());
  return { miniflare, url: (await miniflare.ready).origin };
}

/** The built Worker with an empty D1, behind workers/metered.mjs. Its cron fires only on `tick`. */
export async function startWaybill(context) {
  const adminToken = `wb_admin_${randomUUID()}`;
  const { url } = await startWorker(context, "metered.mjs", {
    durableObjects,
    d1Databases: { DB: "waybill" },
    bindings: {
      WAYBILL_SECRET: randomUUID(),
      WAYBILL_OWNER_HASH: createHash("sha256").update(adminToken).digest("hex"),
      WAYBILL_LOCAL: "true",
    },
  });

  /** A `body` that is a string is sent as it is. */
  async function post(path, body = {}) {
    const response = await fetch(url + path, {
      method: "POST",
      // A connection left idle through a long measurement may be closed just as it is used again.
      headers: { authorization: `Bearer ${adminToken}`, "content-type": "application/json", connection: "close" },
      body: typeof body === "string" ? body : JSON.stringify(body),
    });
    if (!response.ok) throw new Error(`${path}: ${response.status} ${await response.text()}`);
    return response.json();
  }
  const sql = (query, body = "") => post(`/bench/sql?${new URLSearchParams({ query })}`, body);

  const migrations = join(ROOT, "migrations");
  for (const file of readdirSync(migrations)
    .filter((name) => name.endsWith(".sql"))
    .sort()) {
    await post("/bench/batch", readFileSync(join(migrations, file), "utf8").split("--> statement-breakpoint"));
  }
  const { token } = await post("/api/grants", { name: "bench", kind: "agent" });
  return {
    url,
    adminToken,
    env: { WAYBILL_URL: url, WAYBILL_TOKEN: token },
    post,
    /** The rows of one statement, run inside the Worker. `body` is its parameter, if it has one. */
    sql,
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
