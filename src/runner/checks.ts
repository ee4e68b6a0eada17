import { existsSync, mkdirSync, readdirSync, readFileSync, renameSync, rmSync, statSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import picomatch from "picomatch";
import { sha256 } from "../platform/crypto.ts";
import { maskSecrets } from "../platform/secrets.ts";
import { clip } from "../platform/text.ts";
import type { Check } from "../protocol/config.ts";
import { type CheckResult, type Pass, type Pinned, sampleOf, succeeded } from "../protocol/jobs.ts";
import type { Execution } from "./execution.ts";
import { gitList } from "./git/git.ts";
import { pathMatcher, reportPaths } from "./git/trees.ts";
import { compareTests, countTests, parseJunit, type TestCase } from "./junit.ts";
import { type Contents, prepareScratch, type ScratchPool } from "./scratch.ts";

const MOST_REPORT_BYTES = 64 * 2 ** 20;

/** A pass with the tests of each check, by name. The lists can be huge, so they never leave this machine. */
export interface Checked {
  pass: Pass;
  tests: Record<string, TestCase[]>;
}

function reportFiles(dir: string, pattern: string): string[] {
  const { base, isGlob, glob } = picomatch.scan(pattern);
  const from = join(dir, base);
  if (!existsSync(from)) return [];
  if (!isGlob) return [from];
  const matches = picomatch(glob, { dot: true });
  const found = readdirSync(from, { recursive: true, encoding: "utf8" }).filter((path) => matches(path));
  return found.sort().map((path) => join(from, path));
}

function readReport(dir: string, { junit }: Check): { report: CheckResult["report"]; cases: TestCase[] | null } {
  if (!junit) return { report: "none", cases: null };
  const files = reportFiles(dir, junit);
  if (files.length === 0) return { report: "missing", cases: null };
  try {
    if (files.reduce((sum, file) => sum + statSync(file).size, 0) > MOST_REPORT_BYTES) throw new Error("too large");
    // Some runners name tests by absolute path, and scratch worktrees differ from run to run.
    const read = (file: string) => new TextDecoder().decode(readFileSync(file)).replaceAll(`${dir}/`, "");
    return { report: "fresh", cases: files.flatMap((file) => parseJunit(read(file))) };
  } catch {
    return { report: "unreadable", cases: null };
  }
}

/** Runs every check on one tree in the job's scratch worktree. `key` names the pass in command ids. */
export async function runChecks(
  execution: Execution,
  pool: ScratchPool,
  pinned: Pinned,
  { key, title, baseline, ...contents }: Contents & { key: string; title?: string; baseline?: Checked },
): Promise<Checked> {
  const { config } = pinned;
  const { journal, settings } = execution;
  const checked: Checked = { pass: { tree: contents.tree, setup: null, checks: [] }, tests: {} };
  if (config.checks.length === 0) return checked;
  const scratch = await pool.take(execution);
  const { dir } = scratch;
  const setup = await prepareScratch(execution, key, scratch, pinned, contents);
  checked.pass.setup = setup;
  if (setup && !succeeded(setup)) return checked;

  const isReport = pathMatcher(reportPaths(config));
  const mask = (text: string, length: number) => clip(maskSecrets(text, settings.secrets), length);
  const sample = (names: string[]) => ({
    count: names.length,
    names: sampleOf(names, 10).names.map((id) => mask(id, 200)),
  });
  const alteredBefore = new Set<string>();
  for (const check of config.checks) {
    const commandKey = `${key}-${check.name}`;
    const { cases, altered, ...result } = await journal.once(`${commandKey} read`, async () => {
      if (check.junit && !journal.get(commandKey)) {
        for (const stale of reportFiles(dir, check.junit)) rmSync(stale, { recursive: true, force: true });
        mkdirSync(dirname(join(dir, picomatch.scan(check.junit).base)), { recursive: true });
      }
      const label = title ? `${check.name} (${title})` : check.name;
      const timeoutMs = check.timeoutMs ?? config.timeoutMs;
      const ran = await execution.project(commandKey, dir, {
        label,
        command: check.command,
        timeoutMs,
        env: { CI: "true" },
      });
      const diff = ["diff", "--name-only", "--no-renames", "--ignore-submodules=dirty", "-z", contents.tree, "--"];
      return { ...ran, label: check.name, ...readReport(dir, check), altered: await gitList(dir, diff) };
    });
    const before = baseline?.tests[check.name];
    const changes = cases && before ? compareTests(before, cases) : null;
    if (cases) checked.tests[check.name] = cases;
    checked.pass.checks.push({
      ...result,
      tests: cases && countTests(cases),
      failing: (cases ?? [])
        .filter(({ status }) => status === "failed")
        .slice(0, 10)
        .map(({ id, message }) => ({ name: mask(id, 200), message: mask(message, 400) })),
      altered: sample(altered.filter((path) => !isReport(path) && !alteredBefore.has(path))),
      againstBaseline: changes && {
        vanished: sample(changes.vanished),
        skipped: sample(changes.skipped),
        broken: sample(changes.broken),
        fixed: sample(changes.fixed),
      },
    });
    for (const path of altered) alteredBefore.add(path);
  }
  return checked;
}

/** The checks at the base, cached on this machine by tree and configuration. */
export async function baselineOf(execution: Execution, pool: ScratchPool, pinned: Pinned, tryAgain: boolean) {
  const { baseTree, config } = pinned;
  const file = join(execution.settings.home, "baselines", `${sha256(JSON.stringify([baseTree, config]))}.json`);
  const stored: Checked | null = existsSync(file) ? JSON.parse(readFileSync(file, "utf8")) : null;
  // A failed install or a timeout says more about that day than about the tree, so the next run measures again.
  const doubtful = ({ pass }: Checked) =>
    (pass.setup && !succeeded(pass.setup)) ||
    pass.checks.some(({ exitCode }) => exitCode === null || exitCode === 126 || exitCode === 127);
  if (stored && !(tryAgain && doubtful(stored))) return { ...stored, cached: true };
  const checked = await runChecks(execution, pool, pinned, { key: "base", title: "at the base", tree: baseTree });
  mkdirSync(dirname(file), { recursive: true });
  writeFileSync(`${file}.${execution.jobId}`, JSON.stringify(checked));
  renameSync(`${file}.${execution.jobId}`, file);
  return { ...checked, cached: false };
}
