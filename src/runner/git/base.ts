import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { sha256 } from "../../platform/crypto.ts";
import { messageOf, Problem, parse } from "../../platform/errors.ts";
import { CONFIG_FILE, Config } from "../../protocol/config.ts";
import type { Pinned } from "../../protocol/jobs.ts";
import { detectConfig } from "./detect.ts";
import { git, gitBytes } from "./git.ts";

const USUAL_NAMES = ["main", "master", "trunk"];

export interface Position {
  /** The branch that is checked out, if any. */
  branch: string | null;
  head: string;
  defaultBranch: { name: string; commit: string };
}

/** The default branch is the remote's, else the local one, else the only line of work there is. */
export async function locate(root: string): Promise<Position> {
  const format = "--format=%(refname)%00%(objectname)%00%(symref)%00%(HEAD)";
  const refs = (await git(root, ["for-each-ref", format, "refs/heads", "refs/remotes"]))
    .split("\n")
    .filter(Boolean)
    .map((line) => {
      const [ref = "", commit = "", target = "", current = ""] = line.split("\0");
      return { ref, commit, name: (target || ref).replace(/^refs\/\w+\//, ""), current: current === "*" };
    });
  const named = (...names: string[]) => names.map((name) => refs.find(({ ref }) => ref === name)).find(Boolean);
  const current = refs.find((ref) => ref.current);
  const head =
    current?.commit ??
    (await git(root, ["rev-parse", "--verify", "HEAD"]).catch(() => {
      throw new Problem(
        "invalid",
        "The repository has no commit yet. Make one, so that there is a base to compare with.",
      );
    }));
  const found =
    named("refs/remotes/origin/HEAD", ...USUAL_NAMES.map((name) => `refs/remotes/origin/${name}`)) ??
    refs.find(({ ref }) => /^refs\/remotes\/[^/]+\/HEAD$/.test(ref)) ??
    named(...USUAL_NAMES.map((name) => `refs/heads/${name}`));
  const others = refs.filter(({ ref }) => ref.startsWith("refs/heads/") && !ref.startsWith("refs/heads/waybill/"));
  const defaultBranch = found ?? (others.length === 1 ? others[0] : undefined);
  if (!defaultBranch) {
    throw new Problem(
      "invalid",
      "The default branch cannot be told. Run `git remote set-head origin --auto`, or name a branch main.",
    );
  }
  return { branch: current?.name ?? null, head, defaultBranch };
}

export async function mergeBase(root: string, a: string, b: string): Promise<string> {
  if (a === b) return a;
  return git(root, ["merge-base", a, b]).catch(() => {
    throw new Problem(
      "invalid",
      `${a} and ${b} share no history here. In a shallow clone, run \`git fetch --unshallow\`.`,
    );
  });
}

/** The bytes of waybill.json in a commit, or null. */
export async function configAt(root: string, commit: string): Promise<Buffer | null> {
  const answer = await gitBytes(root, ["cat-file", "--batch"], { input: `${commit}:${CONFIG_FILE}\n` });
  const header = answer.indexOf("\n");
  return answer.subarray(0, header).toString().endsWith(" missing") ? null : answer.subarray(header + 1, -1);
}

export function parseConfig(bytes: Uint8Array, where: string): Config {
  let json: unknown;
  try {
    json = JSON.parse(new TextDecoder().decode(bytes));
  } catch (error) {
    throw new Problem("invalid", `${CONFIG_FILE} ${where} is not valid JSON: ${messageOf(error)}`);
  }
  return parse(Config, json, `${CONFIG_FILE} ${where}`);
}

/** Fixes the base and the configuration. The configuration is the base's, so a change cannot loosen its own gate. */
export async function pin(root: string, { head, defaultBranch }: Position): Promise<Pinned> {
  const base = await mergeBase(root, head, defaultBranch.commit);
  const [baseTree, committed] = await Promise.all([git(root, ["rev-parse", `${base}^{tree}`]), configAt(root, base)]);
  const pinned = { base, baseTree, head, defaultBranch: defaultBranch.name };
  if (committed) {
    const config = parseConfig(committed, `on ${defaultBranch.name}`);
    return { ...pinned, config, configSource: "base", configDigest: sha256(committed) };
  }
  const path = join(root, CONFIG_FILE);
  return existsSync(path)
    ? {
        ...pinned,
        config: parseConfig(readFileSync(path), "in the working copy"),
        configSource: "working_copy",
        configDigest: null,
      }
    : { ...pinned, config: Config.parse(detectConfig(root)), configSource: "detected", configDigest: null };
}
