import { rmSync } from "node:fs";
import { join } from "node:path";
import { stopInstance } from "../../local/background.ts";
import { request } from "../../local/client.ts";
import { findServer } from "../../local/discover.ts";
import { writeJson } from "../../local/files.ts";
import { stateHome } from "../../local/home.ts";
import { defaultData } from "../../local/instance.ts";
import { publicKeys } from "../../local/provision.ts";
import { Problem } from "../../platform/errors.ts";
import { some } from "../../platform/text.ts";
import { currentTree } from "../../runner/check-cache.ts";
import type { Repository } from "../../runner/git/repository.ts";
import { changesBetween } from "../../runner/git/trees.ts";
import { checkFolder } from "../commands/check.ts";
import { type PullRequest, targetOf } from "./event.ts";

/** The action's first step, which runs the pull request's code and so has no token. */

export interface CheckedPull {
  receipts: string;
  publicKeys: string;
}

export const resultFile = () => join(stateHome(), "pull-request.json");

/** Tokens, the files through which a step changes later ones, and any other server than the job's own. */
const WITHHELD =
  /^(GITHUB_(TOKEN|ENV|PATH|OUTPUT|STATE|STEP_SUMMARY)|GH_TOKEN|ACTIONS_.*|INPUT_.*|WAYBILL_(URL|.*TOKEN))$/;

export async function requireFullHistory({ userGit }: Repository, pull: PullRequest): Promise<void> {
  const isShallow = (await userGit.text(["rev-parse", "--is-shallow-repository"])) === "true";
  const hasTarget = (await userGit.run(["show-ref", "--verify", "--quiet", targetOf(pull)])).exitCode === 0;
  if (isShallow || !hasTarget)
    throw new Problem("invalid", "The base is not here. Give actions/checkout `fetch-depth: 0`.");
}

/** A check covers the folder, and the verdict is given for the commit, so the two must be the same. */
async function requireUnchanged(repository: Repository): Promise<void> {
  const tree = await currentTree(repository);
  const committed = await repository.userGit.text(["rev-parse", "HEAD^{tree}"]);
  const changed = (await changesBetween(repository.git, committed, tree)).map(({ path }) => path);
  if (changed.length === 0) return;
  throw new Problem(
    "conflict",
    `An earlier step changed the checkout (${some(changed)}). Commit or ignore those files, or move that step after Waybill's.`,
  );
}

/** Checks the pull request, and leaves the receipts, or why there are none, for the step that reports. */
export async function checkPullRequest(repository: Repository, pull: PullRequest): Promise<void> {
  rmSync(resultFile(), { force: true });
  await check(repository, pull).catch((error) => {
    if (error instanceof Problem) writeJson(resultFile(), { refusal: error.message });
    throw error;
  });
}

async function check(repository: Repository, pull: PullRequest): Promise<void> {
  const { userGit: git, root } = repository;
  if ((await git.run(["config", "--get-regexp", "^http\\..*extraheader$"])).exitCode === 0)
    throw new Problem(
      "forbidden",
      "The checks could read the job's token. Give actions/checkout `persist-credentials: false`.",
    );
  await requireFullHistory(repository, pull);
  const [head, parents] = await Promise.all([git.text(["rev-parse", "HEAD"]), git.text(["rev-parse", "HEAD^@"])]);
  if (![head, ...parents.split("\n").slice(1)].includes(pull.head.sha))
    throw new Problem(
      "conflict",
      "What is checked out is not this pull request. Give actions/checkout no `ref`, and let no earlier step commit.",
    );
  // The pull request's target stands for the default branch, which actions/checkout does not record.
  await git.bytes(["symbolic-ref", "refs/remotes/origin/HEAD", targetOf(pull)]);
  await requireUnchanged(repository);
  for (const name of Object.keys(process.env)) if (WITHHELD.test(name)) delete process.env[name];
  try {
    const { runId } = await checkFolder(root, {});
    const server = await findServer("admin");
    const receipts = await request(server, (api) => api.runs[":id"].receipts.$get, { param: { id: runId } });
    writeJson(resultFile(), {
      receipts: JSON.stringify(receipts),
      publicKeys: await publicKeys(server),
    } satisfies CheckedPull);
  } finally {
    await stopInstance(defaultData());
  }
}
