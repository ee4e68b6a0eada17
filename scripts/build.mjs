// Bundles the Worker, the CLI and the typed scripts into dist/.

import { cpSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { basename, join, relative } from "node:path";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";
import { parse } from "smol-toml";
import { assetsAsText } from "./assets-as-text.mjs";
import { copyGrammars } from "./copy-grammars.mjs";

process.chdir(fileURLToPath(new URL("..", import.meta.url)));
const wrangler = parse(readFileSync("wrangler.toml", "utf8"));
const common = { bundle: true, format: "esm", target: "es2023", logLevel: "warning" };
const forNode = {
  ...common,
  platform: "node",
  // Its main file loads its parts in a way that cannot be bundled.
  alias: { "jsonc-parser": "jsonc-parser/lib/esm/main.js" },
  external: Object.keys(JSON.parse(readFileSync("package.json", "utf8")).dependencies),
  // Bundled CommonJS packages still require Node's own modules.
  banner: {
    js: 'import { createRequire as __createRequire } from "node:module"; const require = __createRequire(import.meta.url);',
  },
};

/** zod's translations are two fifths of what the CLI would load before it can start. */
const withoutZodLocales = {
  name: "without-zod-locales",
  setup: ({ onLoad }) => onLoad({ filter: /zod\/v4\/locales\/index\.js$/ }, () => ({ contents: "export {};" })),
};

const HOOK = "src/agents/hooks/index.ts";
/** What the hook loads only for some events. The rest of it is one file, since each file adds to an agent's wait. */
const BESIDE_HOOK = [
  ...["start", "turn", "stop", "late", "recovery"].map((name) => `src/agents/hooks/${name}.ts`),
  "src/local/background.ts",
];

/** Leaves dynamic imports of these sources to the files of dist/cli that another build makes of them. */
const builtApart = (outputs) => ({
  name: "built-apart",
  setup: ({ onResolve }) =>
    onResolve({ filter: /\.ts$/ }, ({ path, resolveDir, kind }) => {
      const output = kind === "dynamic-import" && outputs[relative(".", join(resolveDir, path))];
      return output ? { path: `./${output}`, external: true } : undefined;
    }),
});

rmSync("dist", { recursive: true, force: true });
await Promise.all([
  build({
    ...common,
    entryPoints: [wrangler.main],
    outfile: "dist/worker.js",
    mainFields: ["browser", "module", "main"],
    conditions: ["workerd", "worker", "browser"],
    external: ["node:*", "cloudflare:*"],
    plugins: [assetsAsText],
  }),
  build({
    ...forNode,
    entryPoints: ["src/cli/main.ts", "src/runner/dedicated.ts", "src/agents/hooks/logger.ts", ...BESIDE_HOOK],
    entryNames: "[name]",
    outdir: "dist/cli",
    splitting: true,
    minifyWhitespace: true,
    plugins: [withoutZodLocales, builtApart({ [HOOK]: "hook.js" })],
  }),
  build({
    ...forNode,
    entryPoints: [HOOK],
    outfile: "dist/cli/hook.js",
    minifyWhitespace: true,
    plugins: [builtApart(Object.fromEntries(BESIDE_HOOK.map((source) => [source, `${basename(source, ".ts")}.js`])))],
  }),
  build({ ...forNode, entryPoints: ["scripts/deploy.ts", "scripts/dev.ts"], outdir: "dist/scripts" }),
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
