// Usage: node bench/run.mjs [--scale FRACTION] [--repo PATH]… [--history PATH,RANGE[,CONFIG]]… [suite…]
// A suite is a module in suites/ whose default export takes `{ sandbox, scale, repos, histories, defer, progress }` and gives
// `{ title, rows, notes }`. Tables go to stdout. The exit code is 1 if a target is missed.
import { readdirSync } from "node:fs";
import { basename } from "node:path";
import { parseArgs } from "node:util";
import { Sandbox } from "../test/support/sandbox.mjs";
import { hardware, isMissed, render } from "./support/table.mjs";

const known = readdirSync(new URL("suites", import.meta.url)).map((file) => basename(file, ".mjs"));
const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    scale: { type: "string", default: "1" },
    repo: { type: "string", multiple: true, default: [] },
    history: { type: "string", multiple: true, default: [] },
  },
});
const scale = Number(values.scale);
if (positionals.some((name) => !known.includes(name)) || !(scale >= 0.01 && scale <= 1)) {
  console.error(`Name any of these suites: ${known.join(", ")}. For a trial, add a --scale from 0.01 to 1.`);
  process.exit(2);
}

for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => process.exit(1));

console.log(hardware());
if (scale < 1) console.log(`\nA trial at ${scale} of full size. The targets are set for full size.`);
for (const name of positionals.length ? positionals : known) {
  const { default: suite } = await import(`./suites/${name}.mjs`);
  const sandbox = new Sandbox();
  const cleanups = [() => sandbox.close()];
  // Servers and runners have process groups of their own, and would outlive an interrupted run.
  process.on("exit", () => {
    for (const cleanup of cleanups) cleanup();
  });
  const started = performance.now();
  const seconds = () => Math.round((performance.now() - started) / 1000);
  try {
    const result = await suite({
      sandbox,
      scale,
      repos: values.repo,
      histories: values.history.map((history) => history.split(",")),
      defer: (cleanup) => cleanups.unshift(cleanup),
      progress: (step) => console.error(`${name}, ${seconds()} s: ${step}`),
    });
    console.log(`\n${render(result)}\n\nThe suite took ${seconds()} s.`);
    if (result.rows.some(isMissed)) process.exitCode = 1;
  } finally {
    for (const cleanup of cleanups.splice(0)) await cleanup();
  }
}
