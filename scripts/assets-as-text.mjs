import { readFile } from "node:fs/promises";

/** An esbuild plugin that imports the dashboard's assets as text, as `rules` in wrangler.toml does for wrangler. */
export const assetsAsText = {
  name: "assets-as-text",
  setup: ({ onLoad }) =>
    onLoad({ filter: /src\/dashboard\/assets\// }, async ({ path }) => ({
      contents: await readFile(path),
      loader: "text",
    })),
};
