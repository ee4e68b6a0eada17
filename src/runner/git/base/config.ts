import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { version } from "../../../../package.json";
import { readJson, writeJson } from "../../../local/files.ts";
import { sha256 } from "../../../platform/crypto.ts";
import { messageOf, Problem, parse } from "../../../platform/errors.ts";
import { CONFIG_FILE, Config } from "../../../protocol/config.ts";
import type { Pinned } from "../../../protocol/evidence.ts";
import type { Git } from "../git.ts";
import type { Repository } from "../repository.ts";
import { filesOf, readObjects } from "../trees.ts";

/** Where a run's configuration comes from. It is the base's, so a change cannot loosen its own gate. */

/** The bytes of waybill.json in a commit, or null. */
export async function configAt(git: Git, commit: string): Promise<Buffer | null> {
  return (await readObjects(git, [`${commit}:${CONFIG_FILE}`]))[0] ?? null;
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

/** Compares configurations by value, ignoring key order, undefined keys and `$schema`. */
export function sameConfig(a: Config, b: Config): boolean {
  const plain = (config: Config) => JSON.parse(JSON.stringify({ ...config, $schema: undefined }));
  return isDeepStrictEqual(plain(a), plain(b));
}

export function workingConfig({ root }: Repository): Buffer | null {
  const path = join(root, CONFIG_FILE);
  try {
    return existsSync(path) ? readFileSync(path) : null;
  } catch (error) {
    throw new Problem("invalid", `${path} cannot be read: ${messageOf(error)}`);
  }
}

/** Detects a configuration from a tree's files, and caches it. The detector is loaded only on a cache miss. */
export async function detectedConfig({ cache, userGit }: Repository, tree: string): Promise<Config> {
  const file = join(cache, "configs", `detected-${version}-${tree}.json`);
  const kept = Config.safeParse(readJson(file));
  if (kept.success) return kept.data;
  const [{ detectConfig }, files] = await Promise.all([import("../../toolchains/index.ts"), filesOf(userGit, tree)]);
  const config = parse(Config, await detectConfig(files), "detected configuration");
  writeJson(file, config);
  return config;
}

export interface BaseConfig extends Pick<Pinned, "baseTree" | "configSource" | "configDigest"> {
  config: Config;
  /** Whether the base alone, without the folder's waybill.json, has any check. */
  baseHasChecks: boolean;
}

function parseCommitted(bytes: Buffer, where: string, advice?: string): Config {
  try {
    return parseConfig(bytes, where);
  } catch (error) {
    throw advice && error instanceof Problem ? new Problem(error.code, `${error.message}\n${advice}`) : error;
  }
}

/**
 * Finds the configuration for a base: its waybill.json, else the working copy's or the detected one. `where` names the
 * base in an error, and `advice` says how to get past a broken waybill.json there.
 */
export async function configFor(
  repository: Repository,
  base: string,
  where: string,
  advice?: string,
): Promise<BaseConfig> {
  const git = repository.userGit;
  const [baseTree, committed] = await Promise.all([git.text(["rev-parse", `${base}^{tree}`]), configAt(git, base)]);
  if (committed) {
    const config = parseCommitted(committed, where, advice);
    const baseHasChecks = config.checks.length > 0;
    return { baseTree, baseHasChecks, config, configSource: "base", configDigest: sha256(committed) };
  }
  const own = workingConfig(repository);
  const detected = await detectedConfig(repository, baseTree).catch((error) => {
    // If the folder has a waybill.json, detection may fail: that can be why the file was written.
    if (own && error instanceof Problem) return null;
    throw error;
  });
  const facts = { baseTree, baseHasChecks: !!detected?.checks.length };
  if (own) {
    const config = parseConfig(own, "in the working copy");
    if (!detected || !sameConfig(config, detected)) {
      return { ...facts, config, configSource: "working_copy", configDigest: `uncommitted:${sha256(own)}` };
    }
  }
  const configDigest = `detected:${sha256(JSON.stringify(detected))}`;
  return { ...facts, config: detected as Config, configSource: "detected", configDigest };
}
