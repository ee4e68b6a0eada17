// Replays a repository's commits through `waybill check`, each as a working-tree change on its parent.
//   npm run check:history -- REPO RANGE [--config FILE]
// REPO is a path or a URL, and is not changed. Nothing is configured unless FILE is given: its keys are laid over what
// `waybill init` writes for each parent, and null removes one.
// The exit code is 1 unless every commit ends verified or held, with per-test results.
import { readFileSync } from "node:fs";
import { parseArgs } from "node:util";
import { Replay, userPath } from "../test/support/replay.mjs";
import { Sandbox } from "../test/support/sandbox.mjs";

const { values, positionals } = parseArgs({ allowPositionals: true, options: { config: { type: "string" } } });
if (positionals.length !== 2) {
  console.error("Usage: npm run check:history -- REPO RANGE [--config FILE]");
  process.exit(2);
}
const [source, range] = positionals;
const edits = values.config && JSON.parse(new TextDecoder().decode(readFileSync(userPath(values.config))));

const sandbox = new Sandbox();
for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => sandbox.close().then(() => process.exit(1)));
try {
  const replay = new Replay(sandbox, source, edits);
  const tally = {};
  for (const commit of replay.commitsIn(range)) {
    await replay.stage(commit);
    const started = performance.now();
    const run = await replay.check();
    const counts = run.verification?.checks.map(({ tests }) => tests?.total).filter(Boolean) ?? [];
    const outcome = run.code === 0 ? "verified" : run.status === "needs_attention" ? "held" : (run.status ?? "refused");
    const tests = counts.length ? `${counts.reduce((sum, count) => sum + count)} tests` : "no results";
    const proof = run.verification?.proof;
    const seconds = `${((performance.now() - started) / 1000).toFixed(1)} s`;
    const subject = replay
      .git("log", "-1", "--format=%s", commit)
      .replace(/\p{Cc}/gu, "")
      .slice(0, 60);
    console.log(
      [
        commit.slice(0, 7),
        outcome.padEnd(8),
        (proof?.level ?? "-").padEnd(9),
        tests.padStart(11),
        seconds.padStart(7),
        subject,
      ].join("  "),
    );
    if (run.code !== 0) console.log(`         ${run.summary ?? run.stderr}`);
    for (const { path, change } of proof?.survivors ?? []) console.log(`         ${path}: ${change}`);
    for (const { path, line, why } of proof?.suspects ?? []) console.log(`         ${path}:${line} ${why}`);
    if (proof?.reason) console.log(`         ${proof.reason}`);
    tally[outcome] = (tally[outcome] ?? 0) + 1;
    if (!["verified", "held"].includes(outcome) || counts.length === 0) process.exitCode = 1;
  }
  console.log(
    Object.entries(tally)
      .map(([outcome, count]) => `${count} ${outcome}`)
      .join(", ") || "The range is empty.",
  );
} finally {
  await sandbox.close();
}
