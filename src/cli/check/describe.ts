import { plural, some } from "../../platform/text.ts";
import type { RunView } from "../../protocol/view.ts";

const MOST_DETAIL_LINES = 12;

function detailOf({ verification: { checks } }: RunView): string[] {
  const lines = checks.flatMap(({ detail }) => detail.split("\n")).filter((line) => line.trim());
  const shown =
    lines.length > MOST_DETAIL_LINES ? [...lines.slice(0, 4), "…", ...lines.slice(5 - MOST_DETAIL_LINES)] : lines;
  return shown.map((line) => `  │ ${line}`);
}

function adviceOn({ runId, status, verification: { causes }, next, summary }: RunView): string | undefined {
  const decide = `a person can \`waybill accept ${runId}\` or \`waybill reject ${runId}\`.`;
  if (status === "failed")
    return `Full output: \`waybill logs ${runId}\`.${causes.length ? ` If those failures may stay, ${decide}` : ""}`;
  if (status === "needs_attention")
    return causes.length ? `Mend that and check again. If it is meant, ${decide}` : undefined;
  return next?.instruction === summary ? undefined : next?.instruction;
}

/** A check's verdict in a few lines. */
export function describeCheck(run: RunView & { reused: boolean }): string {
  const { runId, summary, path, verification, reused } = run;
  const { base, changedFiles, changedFileCount, notes, newFailures } = verification;
  const changed = changedFileCount
    ? `${plural(changedFileCount, "file")} changed (${some(changedFiles, 3, changedFileCount)})`
    : changedFileCount === 0 && "nothing changed";
  const place = [path, base && `base ${base.slice(0, 12)}`, changed, `${runId}${reused ? ", reused" : ""}`];
  const redBase = verification.checks.some(({ baseline }) => baseline?.passed === false);
  return [
    // The last line names the folder.
    summary.replace(` Folder: ${path}`, ""),
    ...(verification.verified ? [] : detailOf(run)),
    redBase && newFailures?.length ? `New since the base: ${some(newFailures)}.` : "",
    ...notes.filter((note) => !summary.includes(note)),
    place.filter(Boolean).join(" · "),
    adviceOn(run),
  ]
    .filter(Boolean)
    .join("\n");
}
