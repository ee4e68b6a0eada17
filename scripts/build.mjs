// Bundles the Worker and the CLI into dist/.
import { cpSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";
import { parse } from "smol-toml";
import { copyGrammars } from "./copy-grammars.mjs";

process.chdir(fileURLToPath(new URL("..", import.meta.url)));
const wrangler = parse(readFileSync("wrangler.toml", "utf8"));
const common = { bundle: true, format: "esm", target: "es2023", logLevel: "warning" };

/** zod's translations are two fifths of what the CLI would load before it can start. */
const withoutZodLocales = {
  name: "without-zod-locales",
  setup: ({ onLoad }) => onLoad({ filter: /zod\/v4\/locales\/index\.js$/ }, () => ({ contents: "export {};" })),
};

rmSync("dist", { recursive: true, force: true });
await Promise.all([
  build({
    ...common,
    entryPoints: [wrangler.main],
    outfile: "dist/worker.js",
    mainFields: ["browser", "module", "main"],
    conditions: ["workerd", "worker", "browser"],
    external: ["node:*", "cloudflare:*"],
  }),
  build({
    ...common,
    entryPoints: ["src/cli/main.ts", "src/cli/for-scripts.ts", "src/runner/dedicated.ts"],
    entryNames: "[name]",
    outdir: "dist/cli",
    platform: "node",
    splitting: true,
    minifyWhitespace: true,
    plugins: [withoutZodLocales],
    external: ["miniflare", "fs-native-extensions"],
    // Bundled CommonJS packages still require Node's own modules.
    banner: {
      js: 'import { createRequire as __createRequire } from "node:module"; const require = __createRequire(import.meta.url);',
    },
  }),
]);
copyGrammars();
cpSync("src/runner/environment/sitecustomize.py", "dist/python/sitecustomize.py");

// Written last: its presence says that the build is whole.
writeFileSync(
  "dist/worker.json",
  JSON.stringify({
    compatibilityDate: wrangler.compatibility_date,
    compatibilityFlags: wrangler.compatibility_flags,
    durableObjects: Object.fromEntries(
      wrangler.durable_objects.bindings.map(({ name, class_name }) => [
        name,
        { className: class_name, useSQLite: true },
      ]),
    ),
  }),
);
