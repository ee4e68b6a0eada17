import { createHash } from "node:crypto";
import { cloudflareTest, readD1Migrations } from "@cloudflare/vitest-pool-workers";
import { defineConfig } from "vitest/config";
import { loadSource } from "./test/support/bundle.mjs";

const OWNER_TOKEN = "owner-token-for-tests";
const { app } = await loadSource('export { app } from "./src/app.ts";');
const ROUTES = [
  ...new Set(app.routes.filter(({ path }) => path !== "/*").map(({ method, path }) => `${method} ${path}`)),
];
const project = (name, more = {}) => ({
  name,
  include: [`test/${name}/**/*.test.ts`],
  testTimeout: 60_000,
  hookTimeout: 60_000,
  ...more,
});

export default defineConfig({
  test: {
    maxWorkers: 2,
    projects: [
      { test: project("unit", { isolate: false }) },
      { test: project("e2e") },
      {
        plugins: [
          cloudflareTest({
            // The bundle that `waybill up` runs. It loads in a fraction of the time that its sources take here.
            main: "dist/worker.js",
            wrangler: { configPath: "wrangler.toml" },
            miniflare: {
              bindings: {
                WAYBILL_SECRET: "secret-for-tests",
                WAYBILL_OWNER_HASH: createHash("sha256").update(OWNER_TOKEN).digest("hex"),
                WAYBILL_LOCAL: "true",
                OWNER_TOKEN,
                ROUTES,
                OUTAGE_SECONDS: process.env.OUTAGE_SECONDS ?? "5.5",
                MIGRATIONS: await readD1Migrations("migrations"),
              },
            },
          }),
        ],
        test: project("worker"),
      },
    ],
  },
});
