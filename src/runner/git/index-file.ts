import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Git } from "./git.ts";
import { inputOf, type Name } from "./names.ts";

/** Indexes other than the user's. */

/** Turns off every setting under which git takes a file for unchanged with less than a full look at it. */
export const STRICT_STAT = [
  "core.trustctime=true",
  "core.checkStat=default",
  "core.ignoreStat=false",
  "core.untrackedCache=false",
];

/** One whole file that lists every path. A split index would put its other half in the user's git folder. */
const PLAIN_INDEX = ["core.splitIndex=false", "core.sparseCheckout=false", "index.sparse=false"];

/** The smallest format, since most of an update's time goes into writing the file. */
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

/** Each line is `<mode> <id>\t<name>`, and mode 0 removes. The entries have no file times, so git reads their files. */
export async function setEntries(indexed: Git, lines: Name[]): Promise<void> {
  if (lines.length) await indexed.bytes(["update-index", "-z", "--index-info"], { input: inputOf(lines) });
}
