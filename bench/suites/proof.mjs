import { execFileSync } from "node:child_process";
import { randomUUID } from "node:crypto";
import { existsSync, readFileSync } from "node:fs";
import { basename, join } from "node:path";
import { Replay, userPath } from "../../test/support/replay.mjs";
import { shopRepo } from "../../test/support/shop.mjs";
import { bareChecks } from "../support/bare-checks.mjs";
import { median, timed } from "../support/measure.mjs";
import { installPeers, PEERS } from "../support/peers.mjs";
import { atMost } from "../support/table.mjs";

/** How long a run's prove job took, as its receipt says. */
async function proofMsOf(sandbox, { runId }) {
  const { receipts } = (await sandbox.cli(["receipts", runId])).json();
  const facts = receipts.map(({ payload }) => JSON.parse(Buffer.from(payload, "base64")).predicate);
  return facts.find(({ stage }) => stage === "verify").observed.proof.durationMs;
}

/** A commit's changed lines under src/, as Stryker's `mutate` names them. */
function changedLines({ git }, commit) {
  return git("diff", "-U0", `${commit}^`, commit, "--", "src")
    .split(/^\+\+\+ b\//m)
    .slice(1)
    .flatMap((file) =>
      Array.from(file.matchAll(/^@@ \S+ \+(\d+)(?:,([1-9]\d*))? @@/gm), ([, from, count = 1]) => {
        return `${file.split("\n")[0]}:${from}-${Number(from) + Number(count) - 1}`;
      }),
    );
}

/** Stryker with its Vitest runner and default settings, on the same lines. Null for a project without Vitest. */
async function stryker(replay, commit) {
  const { sandbox, dir } = replay;
  if (!existsSync(join(dir, "node_modules/vitest"))) return null;
  installPeers();
  const peer = (path) => join(PEERS, "node_modules/@stryker-mutator", path);
  const report = sandbox.path("stryker-report.json");
  const settings = sandbox.write("stryker.json", {
    testRunner: "vitest",
    plugins: [peer("vitest-runner/dist/src/index.js")],
    mutate: changedLines(replay, commit),
    // A name that is no file skips the rewriting of tsconfig.json, which needs an API that TypeScript 7 lacks.
    tsconfigFile: "none",
    reporters: ["json"],
    jsonReporter: { fileName: report },
  });
  const options = { cwd: dir, env: sandbox.env, stdio: "pipe" };
  const ms = await timed(() => execFileSync(process.execPath, [peer("core/bin/stryker.js"), "run", settings], options));
  const lines = Object.entries(JSON.parse(readFileSync(report, "utf8")).files).flatMap(([path, { mutants }]) =>
    mutants.flatMap(({ status, location }) =>
      /Survived|NoCoverage/.test(status) ? `${path}:${location.start.line}` : [],
    ),
  );
  return { ms, untested: [...new Set(lines)] };
}

async function measure({ sandbox, progress }, [source, range, config]) {
  const name = basename(source);
  const replay = new Replay(
    sandbox,
    source,
    config && JSON.parse(readFileSync(userPath(config), "utf8")),
    `${name}-${randomUUID().slice(0, 8)}`,
  );
  const commits = [];
  for (const commit of replay.commitsIn(range)) {
    await replay.stage(commit);
    const run = await replay.check();
    const { level, tried, survivors } = run.verification?.proof ?? {};
    const label = `${name} ${commit.slice(0, 7)}`;
    progress(`${label}: ${level}`);
    if (!tried) continue;
    const bareMs = await (await bareChecks(replay))();
    const untested = survivors.map(({ path, line }) => `${path}:${line}`);
    commits.push({
      label,
      level,
      tried,
      untested,
      bareMs,
      ms: await proofMsOf(sandbox, run),
      peer: await stryker(replay, commit),
    });
  }
  return commits;
}

function sampleHistory(sandbox) {
  const repo = shopRepo(sandbox, { name: "sample", config: null });
  repo.edit("src/total.js", "sum + price", "price + sum");
  repo.commit();
  return [repo.dir, "HEAD^..HEAD"];
}

function disagreements({ label, untested, peer }) {
  const only = (who, own, others) => own.filter((line) => !others.includes(line)).map((line) => `${line} (${who})`);
  const lines = [...only("Waybill", untested, peer.untested), ...only("Stryker", peer.untested, untested)];
  return lines.length > 0 ? `${label}: untested lines that only one names: ${lines.join(", ")}.` : [];
}

export default async function proof(context) {
  const commits = [];
  for (const history of context.histories.length ? context.histories : [sampleHistory(context.sandbox)])
    commits.push(...(await measure(context, history)));
  const compared = commits.filter(({ peer }) => peer);
  const total = (msOf) => compared.reduce((sum, commit) => sum + msOf(commit), 0);
  const bare = "the bare test command";
  return {
    title: "Proof",
    rows: [
      ...commits.map(({ label, level, tried, ms, bareMs }) => {
        return { name: `${label}: ${level}, ${tried} tried`, value: ms, unit: "ms", ratio: ms / bareMs, of: bare };
      }),
      {
        name: "The median proof",
        value: median(commits.map(({ ms }) => ms)),
        unit: "ms",
        ratio: median(commits.map(({ ms, bareMs }) => ms / bareMs)),
        of: bare,
        target: atMost(2),
      },
      ...compared.map(({ label, ms, peer }) => {
        return { name: `${label}: beside Stryker`, value: ms, unit: "ms", ratio: ms / peer.ms, of: "Stryker" };
      }),
      ...(compared.length > 0
        ? [
            {
              name: "Those commits together",
              value: total(({ ms }) => ms),
              unit: "ms",
              ratio: total(({ ms }) => ms) / total(({ peer }) => peer.ms),
              of: "Stryker",
              target: atMost(1),
            },
          ]
        : []),
    ],
    notes: ["One run of each. Commits without a mutant are left out.", ...compared.flatMap(disagreements)],
  };
}
