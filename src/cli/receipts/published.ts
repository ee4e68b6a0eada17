import { Problem } from "../../platform/errors.ts";
import type { Git } from "../../runner/git/git.ts";

/** Receipts in git: `refs/waybill/receipts/TREE/RUN` is a commit with one file, since hosts take no ref to a blob. */

const FILE = "receipts.json";
const refsOf = (tree: string) => `refs/waybill/receipts/${tree}`;

/** Stores a run's receipts, in place of any earlier ones of that run, and pushes them. Gives the ref. */
export async function publishReceipts(git: Git, remote: string, run: { runId: string; tree: string; json: string }) {
  const ref = `${refsOf(run.tree)}/${run.runId}`;
  const blob = await git.text(["hash-object", "-w", "--stdin"], { input: run.json });
  const tree = await git.text(["mktree"], { input: `100644 blob ${blob}\t${FILE}\n` });
  await git.bytes(["update-ref", ref, await git.commitTree(tree, null, `Receipts of ${run.runId}\n`)]);
  const { exitCode, stderr } = await git.run([
    "push",
    "--quiet",
    "--no-signed",
    "--end-of-options",
    remote,
    `+${ref}:${ref}`,
  ]);
  if (exitCode === 0) return ref;
  throw new Problem(
    "unavailable",
    `The receipts are stored as ${ref}, but could not be pushed to ${remote}. Name another with --remote.\n${stderr}`,
  );
}

/** The receipts that were published for a tree, newest first. Those fetched earlier could hide a later failure. */
export async function publishedReceipts(git: Git, remote: string, tree: string): Promise<string[]> {
  const { exitCode, stderr } = await git.run([
    "fetch",
    "--quiet",
    "--no-tags",
    "--no-write-fetch-head",
    "--end-of-options",
    remote,
    `+${refsOf(tree)}/*:${refsOf(tree)}/*`,
  ]);
  if (exitCode !== 0)
    throw new Problem("unavailable", `The receipts could not be fetched from ${remote}. Check --remote.\n${stderr}`);
  const commits = await git.text([
    "for-each-ref",
    "--sort=-committerdate",
    "--count=50",
    "--format=%(objectname)",
    refsOf(tree),
  ]);
  const read = (commit: string) => git.text(["cat-file", "blob", `${commit}:${FILE}`]).catch(() => "");
  return (await Promise.all(commits.split("\n").filter(Boolean).map(read))).filter(Boolean);
}
