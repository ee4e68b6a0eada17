import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { appendFileSync, statSync, utimesSync } from "node:fs";
import { basename, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { loadSource } from "../../test/support/bundle.mjs";
import { Replay } from "../../test/support/replay.mjs";
import { shopRepo } from "../../test/support/shop.mjs";
import { bareChecks } from "../support/bare-checks.mjs";
import { interleaved, median, timed } from "../support/measure.mjs";
import { atMost } from "../support/table.mjs";

const ROUNDS = 5;
const FILES = 50_000;
const COMMENTS = { js: "//", ts: "//", go: "//", rs: "//", java: "//", py: "#" };

async function repositoryRows({ sandbox, progress }, source) {
  const name = basename(source);
  progress(name);
  const replay = new Replay(sandbox, source, null, `clone of ${name}`);
  replay.git("reset", "-q", "--hard");
  const runBare = await bareChecks(replay);
  const isSource = (path) => COMMENTS[path.split(".").at(-1)] && !/test|example|doc|config|^\./i.test(path);
  const paths = replay.git("ls-files").split("\n").filter(isSource);
  const path = paths.find((candidate) => /(^|\/)src\//.test(candidate)) ?? paths[0];
  const edit = () => appendFileSync(join(replay.dir, path), `\n${COMMENTS[path.split(".").at(-1)]} ${randomUUID()}\n`);
  const check = (expected) =>
    timed(async () => {
      const { code, summary, stderr, reused } = await replay.check("--quick");
      assert.deepEqual([code, reused], [0, expected.reused], summary ?? stderr);
    });
  async function bare() {
    edit();
    const ms = await runBare();
    replay.git("clean", "-qfd");
    return ms;
  }
  const changed = () => {
    edit();
    return check({ reused: false });
  };
  const [plain, checked] = (await interleaved([bare, changed], { rounds: ROUNDS, warmUp: 1 })).map(median);
  await changed();
  const [again] = await interleaved([() => check({ reused: true })], { rounds: 3 * ROUNDS });

  replay.git("commit", "-qam", "Verified", "--no-verify", "--no-gpg-sign");
  replay.git("update-ref", replay.git("symbolic-ref", "refs/remotes/origin/HEAD"), "HEAD");
  edit();
  let next;
  const afterMerge = await timed(async () => {
    next = await replay.check("--quick");
  });
  assert.match(next.researchSummary, /cached/);
  const allowed = atMost(1.1 * plain + 1000);
  return [
    { name: `${name}: the bare test command`, value: plain, unit: "ms" },
    { name: `${name}: a source-only change`, value: checked, unit: "ms", target: allowed },
    { name: `${name}: the first change after a verified tree is merged`, value: afterMerge, unit: "ms" },
    { name: `${name}: asking again`, value: median(again), unit: "ms", target: atMost(300) },
  ];
}

async function snapshotRows({ sandbox, scale, progress }) {
  const count = Math.round(FILES * scale);
  progress(`${count} files`);
  const files = Array.from({ length: count }, (_, at) => [`d${at % 500}/f${at}.txt`, `file ${at}\n`]);
  const repo = sandbox.repo("large", Object.fromEntries(files));
  process.env.XDG_STATE_HOME = sandbox.path("state");
  const { Repository, snapshot } = await loadSource(`export { Repository } from "./src/runner/git/repository.ts";
    export { snapshot } from "./src/runner/git/snapshot.ts";`);
  const repository = await Repository.open(repo.dir);
  const treeNow = async () => (await snapshot(repository)).tree;
  // Files of the last second or two are hashed again, by git as by Waybill.
  await sleep(2500);
  const status = () => timed(() => repo.git("status", "--porcelain"));
  const edited = (measure) => () => {
    repo.write("d0/f0.txt", randomUUID());
    return measure();
  };
  const contenders = [status, () => timed(treeNow)];
  const options = { rounds: 3 * ROUNDS, warmUp: 2 };
  const unchanged = (await interleaved(contenders, options)).map(median);
  const afterEdit = (await interleaved(contenders.map(edited), options)).map(median);

  const [hidden, before] = [join(repo.dir, "d1/f1.txt"), await treeNow()];
  const { atime, mtime } = statSync(hidden);
  repo.git("update-index", "--assume-unchanged", "d1/f1.txt");
  repo.write("d1/f1.txt", "file X\n");
  utimesSync(hidden, atime, mtime);
  assert.notEqual(await treeNow(), before);

  return Object.entries({ unchanged, "one edited": afterEdit }).map(([state, [git, ours]]) => ({
    name: `A snapshot of ${count.toLocaleString("en-US")} files, ${state}`,
    value: ours,
    unit: "ms",
    ratio: ours / git,
    of: "`git status`",
    target: atMost(2),
  }));
}

export default async function check(context) {
  const rows = await snapshotRows(context);
  const sources = context.repos.length
    ? context.repos
    : [shopRepo(context.sandbox, { name: "sample", config: null }).dir];
  for (const source of sources) rows.push(...(await repositoryRows(context, source)));
  return {
    title: "Check",
    rows,
    notes: [
      `Medians of interleaved rounds: ${ROUNDS} for a change, ${3 * ROUNDS} for asking again and for snapshots. The change after a merge is one run.`,
      "A change may take 1.1× the bare command plus 1 s. The proof is left out, with `--quick`.",
    ],
  };
}
