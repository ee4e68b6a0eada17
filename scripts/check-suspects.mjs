// Counts the commits to code in which Waybill finds a suspect. Nothing of the repositories is run or changed.
//   npm run check:suspects -- COUNT REPO...
// Each REPO is a git folder. Its newest COUNT commits to code, merges aside, are each read against their parent.
import { basename } from "node:path";
import { loadSource } from "../test/support/bundle.mjs";
import { userPath } from "../test/support/replay.mjs";

const [count, ...repos] = process.argv.slice(2);
if (!(Number(count) > 0) || repos.length === 0) {
  console.error("Usage: npm run check:suspects -- COUNT REPO...");
  process.exit(2);
}

const { Config, Git, changesBetween, detectConfig, filesOf, readChange } = await loadSource(`
  export { Config } from "./src/protocol/config.ts";
  export { Git } from "./src/runner/git/git.ts";
  export { changesBetween, filesOf } from "./src/runner/git/trees.ts";
  export { readChange } from "./src/runner/proof/index.ts";
  export { detectConfig } from "./src/runner/toolchains/index.ts";`);

async function read(git, commit) {
  const [base, delivered] = await Promise.all([filesOf(git, `${commit}^`), filesOf(git, commit)]);
  const changed = (await changesBetween(git, `${commit}^`, commit)).map(({ path }) => path);
  const config = Config.parse(await detectConfig(base).catch(() => ({})));
  return readChange({ config, detected: true, base, delivered, changed });
}

const all = { commits: 0, flagged: 0 };
for (const repo of repos) {
  const git = new Git(userPath(repo));
  const own = { commits: 0, flagged: 0 };
  for (const commit of (await git.text(["rev-list", "--min-parents=1", "--max-parents=1", "HEAD"])).split("\n")) {
    if (own.commits === Number(count)) break;
    const { code, suspects } = await read(git, commit);
    if (code.files.length === 0) continue;
    own.commits++;
    if (suspects.length > 0) own.flagged++;
    for (const { path, line, why } of suspects) console.log(`${commit.slice(0, 7)}  ${path}:${line} ${why}`);
  }
  console.log(`${basename(userPath(repo).replace(/\/(repo|\.git)$/, ""))}: ${own.flagged} of ${own.commits}`);
  all.commits += own.commits;
  all.flagged += own.flagged;
}
console.log(
  `${all.flagged} of ${all.commits} commits to code have a suspect (${((100 * all.flagged) / all.commits).toFixed(1)}%)`,
);
