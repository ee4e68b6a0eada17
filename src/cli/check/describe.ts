import { isErrorLine, plural, some } from "../../platform/text.ts";
import { type RunView, summaryHere } from "../../protocol/view.ts";
import { proofLines } from "../runs/describe.ts";
import { statements } from "../terminal.ts";

const MOST_DETAIL_LINES = 12;

/** The first and last lines of a long text, and the first errors between them. */
function shortened(lines: string[]): string[] {
  if (lines.length <= MOST_DETAIL_LINES) return lines;
  const errors = lines.slice(4, -5).filter(isErrorLine).slice(0, 2);
  return [...lines.slice(0, 4), ...errors, "…", ...lines.slice(-5)];
}

function detailOf({ verification: { checks, setupFailure } }: RunView): string[] {
  const text = [setupFailure ?? "", ...checks.map(({ detail }) => detail)].join("\n");
  const shown = shortened(text.split("\n").filter((line) => line.trim()));
  return shown.map((line) => `  │ ${line}`);
}

function adviceOn({
  runId,
  status,
  verification: { causes, checks, proof },
  next,
  summary,
}: RunView): string | undefined {
  const decide = `a person can \`waybill accept ${runId}\` or \`waybill reject ${runId}\`.`;
  const logs = `Full output: \`waybill logs ${runId}\`.`;
  if (causes[0]?.code === "proof_required") {
    const remedy =
      status === "failed"
        ? `${proof?.level === "suspect" ? "Take the suspect code out" : "Add the tests"}, and check again`
        : "Check again without --quick, or with more time";
    return `${remedy}. Or ${decide}`;
  }
  if (status === "failed") return causes.length ? `${logs} If those failures may stay, ${decide}` : logs;
  if (status === "needs_attention") {
    if (causes.length === 0) return undefined;
    const advice = `See the edits with \`waybill show ${runId}\`. If that is a mistake, mend it and check again. If it is meant, ${decide}`;
    return checks.some(({ withBaseTests }) => withBaseTests?.passed === false) ? `${logs} ${advice}` : advice;
  }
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
  return statements([
    // The last line names the folder.
    summaryHere(run),
    ...(verification.verified ? [] : detailOf(run)),
    ...proofLines(run),
    redBase && newFailures?.length ? `New since the base: ${some(newFailures)}.` : "",
    ...notes.filter((note) => !summary.includes(note)),
    place.filter(Boolean).join(" · "),
    adviceOn(run),
  ]);
}
