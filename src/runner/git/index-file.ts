import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Git } from "./git.ts";
import { inputOf, type Name } from "./names.ts";

/** Helpers for running git with a private index file in place of the user's. */

/** Turns off every setting that lets git assume a file is unchanged without a full stat check. */
export const STRICT_STAT = [
  "core.trustctime=true",
  "core.checkStat=default",
  "core.ignoreStat=false",
  "core.untrackedCache=false",
];

/** Keeps the index in one file that lists every path. A split index would write to the user's git folder. */
const PLAIN_INDEX = ["core.splitIndex=false", "core.sparseCheckout=false", "index.sparse=false"];

/** Uses the smallest index format, since most of an update's time goes into writing the file. */
const QUICK_INDEX = ["index.version=4", "index.skipHash=true"];

export const withIndex = (git: Git, file: string) =>
  git.with({ env: { GIT_INDEX_FILE: file }, config: [...STRICT_STAT, ...PLAIN_INDEX, ...QUICK_INDEX] });

export async function withTemporaryIndex<Result>(git: Git, work: (indexed: Git) => Promise<Result>): Promise<Result> {
  const dir = mkdtempSync(join(tmpdir(), "waybill-index-"));
  try {
    return await work(withIndex(git, join(dir, "index")));
  } finally {
    rmSync(dir, { recursive: true, force: true });
  }
}

/**
 * Sets index entries from lines of `<mode> <id>\t<name>`, where mode 0 removes. The entries have no file times, so git
 * has to read their files.
 */
export async function setEntries(indexed: Git, lines: Name[]): Promise<void> {
  if (lines.length) await indexed.bytes(["update-index", "-z", "--index-info"], { input: inputOf(lines) });
}
