import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { messageOf } from "../../platform/errors.ts";
import { CONFIG_FILE, type Config } from "../../protocol/config.ts";
import type { Pinned } from "../../protocol/evidence.ts";
import { clearedByChecks } from "../../runner/check-cache.ts";
import { provePythonImports } from "../../runner/environment/index.ts";
import { parseConfig, pin } from "../../runner/git/base.ts";
import { Repository } from "../../runner/git/repository.ts";
import { snapshot } from "../../runner/git/snapshot.ts";
import { reportMatcher, reportOf } from "../../runner/reports/index.ts";
import { configAdvice } from "../../verdict/rules/base.ts";
import { type Diagnosis, fault, faultIn, ok, warning } from "./diagnosis.ts";

function examineChecks({ checks }: Config): Diagnosis[] {
  if (checks.length === 0) {
    const fix = `Add to ${CONFIG_FILE}: "checks": [{ "name": "test", "command": "…" }]`;
    return [fault("checks", "There are none, so no run can be verified.", fix)];
  }
  return checks.map((check) => {
    const report = reportOf(check);
    if (report) return ok("checks", `"${check.name}" reports its tests in ${report.path ?? "its output"}`);
    const fix = 'If it runs tests, have it write a report, and name the file in "junit".';
    return warning("checks", `"${check.name}" gives no per-test results, so vanished tests cannot be seen.`, fix);
  });
}

function examineConfig(root: string, pinned: Pinned & { config: Config }): Diagnosis {
  const { config, configSource, defaultBranch, baseSource, ownConfig } = pinned;
  if (configSource === "working_copy") {
    return fault("config", `${CONFIG_FILE} is not in the base commit.`, configAdvice(pinned));
  }
  if (configSource === "detected") {
    const absent = ownConfig ? `${CONFIG_FILE} is not in the base commit` : `There is no ${CONFIG_FILE}`;
    return config.checks.length
      ? warning("config", `${absent}. What is detected can verify, but not pass the merge gate.`, configAdvice(pinned))
      : fault("config", `${absent}, and no tests were detected.`, configAdvice(pinned));
  }
  const path = join(root, CONFIG_FILE);
  const working = existsSync(path) ? parseConfig(readFileSync(path), "in the working copy") : null;
  if (JSON.stringify(working) === JSON.stringify(config)) {
    return ok("config", `${CONFIG_FILE} is valid and on ${defaultBranch}`);
  }
  const fix =
    baseSource === "local"
      ? `Commit it to ${defaultBranch}, run \`waybill check\`, and accept that run.`
      : `Commit it, and push or merge it to ${defaultBranch}.`;
  return warning("config", `${CONFIG_FILE} differs from the base's, which is the one that runs use.`, fix);
}

/** Whether the checks would be given the whole folder, and load their code from it. */
async function examineTree(repository: Repository, config: Config): Promise<Diagnosis[]> {
  const { tree, leftOut } = await snapshot(repository, { isReport: reportMatcher(config) });
  const imports = await provePythonImports(repository, config, tree);
  const fix = 'Extend PYTHONPATH in the check in place of setting it, or install the project in "setup".';
  return [
    ...leftOut.map((what) => fault("repository", "The checked tree would not be all there is.", what)),
    ...imports.map(({ module, loadedFrom, right }) =>
      right
        ? ok("imports", `Python loads ${module} from the tree under check`)
        : fault("imports", `Python loads ${module} from ${loadedFrom}, not from the tree under check.`, fix),
    ),
  ];
}

export async function examineRepository(dir: string): Promise<Diagnosis[]> {
  let root = dir;
  try {
    const repository = await Repository.open(dir);
    ({ root } = repository);
    const { pinned } = await pin(repository, { cleared: clearedByChecks(repository), record: false });
    const { config, configSource, defaultBranch, base, ownConfig } = pinned;
    return [
      ok("repository", `${root}, default branch ${defaultBranch}, base ${base.slice(0, 12)}`),
      examineConfig(root, pinned),
      ...(configSource === "detected" && !ownConfig && config.checks.length === 0 ? [] : examineChecks(config)),
      ...(await examineTree(repository, config)),
    ];
  } catch (error) {
    const message = messageOf(error);
    if (!new RegExp(`^(Invalid )?${CONFIG_FILE}`).test(message)) return [faultIn("repository", error)];
    return [ok("repository", root), fault("config", message, "Correct it, and commit it.")];
  }
}
