import { plural } from "../../platform/text.ts";
import type { FileDiff, Review } from "../../protocol/review.ts";
import type { Proof } from "../../receipts/proof.ts";
import { describeLevel, describeSurvivor, describeSuspect } from "../../verdict/proof.ts";
import { HEADINGS, partsOf, type Row, rowsOf, titleOf } from "../../verdict/review.ts";
import { Badge, Card, Rows } from "../components.tsx";

const Line = ({ sign, before, after, text, marks }: Row) => (
  <>
    <div class={`line ${{ "+": "added", "-": "removed", " ": "same" }[sign]}`}>
      <span>{before}</span>
      <span>{after}</span>
      <code>{sign + text}</code>
    </div>
    {marks.map(({ kind, text }) => (
      <p class={`mark ${kind === "suspect" ? "bad" : "warn"}`}>{text}</p>
    ))}
  </>
);

const File = ({ file, proof }: { file: FileDiff; proof: Proof | null }) => (
  <details class="diff" id={`file-${encodeURIComponent(file.path)}`} open>
    <summary>
      <code>{titleOf(file)}</code>
    </summary>
    {rowsOf(file, proof).map((rows) => (
      <div class="hunk">{rows.map(Line)}</div>
    ))}
    {file.note && <p class="muted">{file.note}</p>}
  </details>
);

export function ProofCard({ proof }: { proof: Proof | null }) {
  if (!proof || proof.level === "unchanged") return null;
  const { level, tests, testCount, suspects, survivors, tried, possible, reason } = proof;
  return (
    <Card title="Proof" aside={!!possible && `${tried} of ${plural(possible, "mutant")} tried`}>
      <p>
        <Badge status={level} /> {describeLevel(proof)}
      </p>
      {tests.length + suspects.length + survivors.length > 0 && (
        <Rows
          of={[
            ...suspects.map((suspect) => `Suspect: ${describeSuspect(suspect)}`),
            ...survivors.map((survivor) => `Not tested: ${describeSurvivor(survivor)}`),
            ...tests.map((test) => `Fails without the change: ${test}`),
            ...(testCount > tests.length ? [`and ${testCount - tests.length} more`] : []),
          ]}
        />
      )}
      {reason && level !== "unknown" && <p class="muted">{reason}</p>}
    </Card>
  );
}

/** The cards that show a run's diff and failures. Lists `changedFiles` if the source was not sent to this server. */
export function ReviewCards({ review, changedFiles }: { review: Review | null; changedFiles: string[] }) {
  if (!review?.changedCount) return null;
  const { files, failures, proof, command, changedCount } = review;
  const { guarded, source, isPartial } = partsOf(review);
  const diffs = (title: string, shown: FileDiff[]) =>
    shown.length > 0 && (
      <Card title={title} aside={plural(shown.length, "file")}>
        {shown.map((file) => (
          <File file={file} proof={proof} />
        ))}
      </Card>
    );
  return (
    <>
      {diffs(HEADINGS.guarded, guarded)}
      {failures.length > 0 && (
        <Card title={HEADINGS.failures}>
          {failures.map(({ name, message }) => (
            <>
              <strong>{name}</strong>
              {message && <pre>{message}</pre>}
            </>
          ))}
        </Card>
      )}
      {diffs(HEADINGS.source, source)}
      {isPartial && (
        <Card title={files ? "The whole change" : "Changed files"} aside={plural(changedCount, "file")}>
          {!files && <Rows of={changedFiles.map((file) => <code>{file}</code>)} />}
          <p>
            {files ? "Not all of it is shown." : "The source was not sent to this server."} To see it, run this where
            the checks ran:
          </p>
          <pre>{command}</pre>
        </Card>
      )}
    </>
  );
}
