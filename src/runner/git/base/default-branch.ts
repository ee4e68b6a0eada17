import { existsSync } from "node:fs";
import { join, resolve } from "node:path";
import { quote } from "shlex";
import { Problem } from "../../../platform/errors.ts";
import type { Repository } from "../repository.ts";
import { readAnchor } from "./anchor.ts";
import { reflogOf } from "./history.ts";
import { type Branch, findBranch, type Refs, readRefs, USUAL_NAMES } from "./refs.ts";

export interface DefaultBranch {
  name: string;
  commit: string;
  /** For a remote's branch: the local branch of the same name. Null for a local one. */
  remote: { localRef: string } | null;
}

export async function defaultBranchOf(repository: Repository): Promise<{ name: string; commit: string }> {
  const { name, commit } = await findDefaultBranch(repository, await readRefs(repository.userGit));
  return { name, commit };
}

/** Finds the default branch: the remote's, else the local one, else the only branch there is. */
export async function findDefaultBranch(repository: Repository, refs: Refs): Promise<DefaultBranch> {
  const { userGit: git, commonDir } = repository;
  const tracking = refs.branches.filter(({ ref }) => ref.startsWith("refs/remotes/"));
  const fetched = new Set(tracking.map(({ ref }) => ref.split("/")[2] as string));
  for (const remote of [...fetched].sort((a, b) => Number(b === "origin") - Number(a === "origin"))) {
    const found = await defaultOn(repository, refs, remote);
    const localRef = `refs/heads/${found?.name.slice(remote.length + 1)}`;
    if (found) return { name: found.name, commit: found.commit, remote: { localRef } };
  }

  const { stdout } = await git.run(["config", "--get-regexp", "^remote\\..*\\.fetch$"]);
  const refspecs = Array.from(stdout.toString().matchAll(/^remote\.(.*)\.fetch (.*)$/gm));
  const remote = refspecs[0]?.[1];
  const partial = refspecs.every(([, , refspec]) => !refspec?.includes("*")) || existsSync(join(commonDir, "shallow"));
  const usual = findBranch(
    refs,
    USUAL_NAMES.map((name) => `refs/heads/${name}`),
  );
  if (remote && partial) {
    // In a shallow or single-branch clone, trust a local main from `git fetch origin main:main`, but not one that was
    // branched from the cloned branch.
    const holdsClone = async ({ commit }: Branch) => git.text(["for-each-ref", "--merged", commit, "refs/remotes"]);
    if (!usual || tracking.length === 0 || (await holdsClone(usual))) throw notFetched(repository, remote);
  }
  const remembered = !usual && readAnchor(repository)?.branch;
  const local =
    usual ??
    findBranch(refs, remembered ? [`refs/heads/${remembered}`] : []) ??
    (await soleLocalBranch(repository, refs, tracking));
  if (local) return { name: local.name, commit: local.commit, remote: null };
  if (remote && tracking.length) throw notFetched(repository, remote);
  throw new Problem(
    "invalid",
    "The default branch cannot be determined. Name a branch main, or choose a base with --base.",
  );
}

async function defaultOn(repository: Repository, refs: Refs, remote: string): Promise<Branch | undefined> {
  const on = (...names: string[]) =>
    findBranch(
      refs,
      names.map((name) => `refs/remotes/${remote}/${name}`),
    );
  const head = on("HEAD");
  if (!head || USUAL_NAMES.some((name) => head.name === `${remote}/${name}`)) return head ?? on(...USUAL_NAMES);
  const usual = await usualBranchOfCheckout(repository, remote);
  if (usual && !on(usual)) throw notFetched(repository, remote, usual);
  return usual ? on(usual) : head;
}

/** Finds main, master or trunk in a remote that is a local checkout, whose HEAD shows only what somebody worked on. */
async function usualBranchOfCheckout({ userGit, commonDir }: Repository, remote: string): Promise<string | undefined> {
  const url = (await userGit.run(["remote", "get-url", "--", remote])).stdout.toString().slice(0, -1);
  const path = url.replace(/^file:\/\//, "").replace(/\/\.git\/?$/, "");
  const dir = resolve(commonDir, "..", path);
  if (!url || !existsSync(join(dir, ".git"))) return undefined;
  const wanted = USUAL_NAMES.map((name) => `refs/heads/${name}`);
  const { stdout } = await userGit.with({ dir }).run(["for-each-ref", "--format=%(refname)", ...wanted]);
  return USUAL_NAMES.find((name) => stdout.toString().split("\n").includes(`refs/heads/${name}`));
}

/** The one local branch, unless it came from a remote, where it may be one of many. */
async function soleLocalBranch(
  { userGit }: Repository,
  { branches }: Refs,
  tracking: Branch[],
): Promise<Branch | undefined> {
  const own = branches.filter(({ ref }) => ref.startsWith("refs/heads/") && !ref.startsWith("refs/heads/waybill/"));
  if (own.length !== 1) return undefined;
  for (const { ref } of tracking) {
    if ((await reflogOf(userGit, ref)).at(-1)?.action !== "update by push") return undefined;
  }
  return own[0];
}

function notFetched({ commonDir }: Repository, remote: string, branch?: string): Problem {
  const name = quote(remote);
  const commands = [
    `git remote set-branches ${name} '*'`,
    `git fetch ${existsSync(join(commonDir, "shallow")) ? "--unshallow " : ""}${name}`,
    `git remote set-head ${name} ${branch ?? "--auto"}`,
  ];
  return new Problem(
    "invalid",
    `This clone lacks the default branch of ${remote}, so there is no base to compare with. ` +
      `Run \`${commands.join(" && ")}\`, or choose a base with --base.`,
  );
}
