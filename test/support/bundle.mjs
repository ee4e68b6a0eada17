import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { pathToFileURL } from "node:url";
import { build } from "esbuild";
import { assetsAsText } from "../../scripts/assets-as-text.mjs";
import { CLI, ROOT } from "./sandbox.mjs";

/** Loads Worker source into Node, for what needs no bindings. `edit` is `[file, before, after]`, to plant a bug. */
export async function loadSource(exportsText, edit = undefined) {
  const plugin = {
    name: "for-node",
    setup({ onResolve, onLoad }) {
      onResolve({ filter: /^cloudflare:workers$/ }, ({ path }) => ({ path, namespace: "runtime" }));
      onLoad({ filter: /./, namespace: "runtime" }, () => ({
        contents: "export class DurableObject {} export class WorkerEntrypoint {}",
      }));
      if (!edit) return;
      const [file, before, after] = edit;
      onLoad({ filter: new RegExp(`${file}$`) }, ({ path }) => {
        const source = readFileSync(path, "utf8");
        if (!source.includes(before)) throw new Error(`${file} no longer contains: ${before}`);
        return { contents: source.replace(before, after), loader: "ts" };
      });
    },
  };
  const { outputFiles } = await build({
    stdin: { contents: exportsText, resolveDir: ROOT },
    bundle: true,
    write: false,
    format: "cjs",
    conditions: ["workerd", "worker", "browser"],
    external: ["node:*", "fs-native-extensions"],
    plugins: [plugin, assetsAsText],
    // Where the built CLI is, from which the package's files are found.
    define: { "import.meta.url": JSON.stringify(pathToFileURL(CLI).href) },
    logLevel: "silent",
  });
  const module = { exports: {} };
  const quiet = { ...console, error() {}, warn() {} };
  new Function("module", "require", "console", outputFiles[0].text)(module, createRequire(import.meta.url), quiet);
  return module.exports;
}
