import { existsSync } from "node:fs";
import { join } from "node:path";
import { Problem } from "../../../platform/errors.ts";
import { CONFIG_FILE, type Config } from "../../../protocol/config.ts";
import type { ClearedTree, Pinned } from "../../../protocol/evidence.ts";
import type { Repository } from "../repository.ts";
import { readObjects } from "../trees.ts";
import { howToStartOver, localBase, moveAnchor, readAnchor } from "./anchor.ts";
import { type BaseConfig, configFor } from "./config.ts";
import { type DefaultBranch, findDefaultBranch } from "./default-branch.ts";
import { commitOf, mergeBase } from "./history.ts";
import { type Refs, readRefs } from "./refs.ts";
import { rememberConfig } from "./remembered.ts";

export interface PinOptions {
  /** A ref that the caller chose. */
  base?: string;
  /** Trees that were verified or accepted, which let a local base advance. */
  cleared?: ClearedTree[];
  /** False makes this read-only: the anchor is neither set nor moved. */
  record?: boolean;
}

interface Base extends BaseConfig, Pick<Pinned, "base" | "baseSource" | "defaultBranch" | "forkTree"> {
  /** The remote's default branch, where the base comes from one. */
  target?: DefaultBranch;
}

/** Chooses and records what a run is measured against: its base and its configuration. */
export async function pin(
  repository: Repository,
  options: PinOptions = {},
): Promise<{ pinned: Pinned & { config: Config }; branch: string | null }> {
  const refs = await readRefs(repository.userGit);
  const { target, baseHasChecks, ...base } =
    options.base === undefined
      ? await defaultBase(repository, refs, options)
      : await chosenBase(repository, refs, options.base);
  const ownConfig = base.configSource === "base" ? undefined : await progressOfOwnConfig(repository, refs.head, target);
  const pinned = { ...base, head: refs.head, folder: repository.root, ...(ownConfig && { ownConfig }) };
  if (options.record !== false) rememberConfig(repository, pinned);
  return { pinned, branch: refs.branch };
}

async function defaultBase(repository: Repository, refs: Refs, options: PinOptions): Promise<Base> {
  const { cleared = [], record = true } = options;
  const target = await findDefaultBranch(repository, refs);
  const { name, commit: tip } = target;
  if (target.remote) {
    const base = await mergeBase(repository.userGit, refs.head, tip);
    const advice = `Runs read it from there, not from this folder: correct it on ${name}, then merge or rebase.`;
    const found = await configFor(repository, base, `on ${name}`, advice);
    return { ...found, base, baseSource: "remote", defaultBranch: name, target };
  }
  const anchor = readAnchor(repository);
  const { base, fork, moves } = await localBase(repository, anchor, { head: refs.head, tip, cleared });
  const where = base === tip ? `on ${name}` : `on ${name} at ${base.slice(0, 12)}`;
  // With a broken waybill.json in the base, no run can verify the commit that fixes it, so advise starting over.
  const found = await configFor(repository, base, where, base === tip ? undefined : howToStartOver(repository));
  if (record && moves && (anchor || found.baseHasChecks)) {
    const moved = await moveAnchor(repository, anchor, { branch: name, commit: base, tree: found.baseTree });
    if (!moved) return defaultBase(repository, refs, options);
  }
  const lag = base !== fork && { forkTree: await repository.userGit.text(["rev-parse", `${fork}^{tree}`]) };
  return { ...found, ...lag, base, baseSource: "local", defaultBranch: name };
}

async function chosenBase(repository: Repository, refs: Refs, ref: string): Promise<Base> {
  const commit = await commitOf(repository.userGit, ref);
  if (!commit) throw new Problem("invalid", `The base "${ref}" is not a commit in this repository. Fetch it first.`);
  const base = await mergeBase(repository.userGit, refs.head, commit);
  const [found, permitted] = await Promise.all([
    configFor(repository, base, `on ${ref}`),
    permissionsOf(repository, refs),
  ]);
  const config = { ...found.config, ...permitted };
  if (config.agent === undefined) delete config.agent;
  return { ...found, config, base, baseSource: "caller", defaultBranch: ref };
}

/**
 * The `allow` and `agent` settings, which say what a caller may run. They come from the default base, or a caller could
 * commit wider ones and name that commit as its base.
 */
export async function permissionsOf(repository: Repository, refs: Refs): Promise<Pick<Config, "allow" | "agent">> {
  try {
    const { allow, agent } = (await defaultBase(repository, refs, { record: false })).config;
    return { allow, agent };
  } catch (error) {
    if (!(error instanceof Problem)) throw error;
    return { allow: [], agent: undefined };
  }
}

async function progressOfOwnConfig({ root, userGit }: Repository, head: string, target?: DefaultBranch) {
  const inFolder = existsSync(join(root, CONFIG_FILE));
  if (!inFolder && (!target?.remote || target.commit === head)) return undefined;
  const commits = target?.remote ? [head, target.remote.localRef, target.commit] : [head];
  const [inHead, onLocal, onRemote] = await readObjects(
    userGit,
    commits.map((commit) => `${commit}:${CONFIG_FILE}`),
  );
  if (onRemote) return "merged" as const;
  if (!inFolder) return undefined;
  if (onLocal) return "unpushed" as const;
  return inHead ? ("committed" as const) : ("uncommitted" as const);
}
