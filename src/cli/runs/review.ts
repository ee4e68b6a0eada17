import { join } from "shlex";
import { z } from "zod";
import { admin } from "../../local/admin.ts";
import { Problem } from "../../platform/errors.ts";
import { maskSecrets } from "../../platform/secrets.ts";
import { clip, escapeMarkdown } from "../../platform/text.ts";
import { Pass } from "../../protocol/evidence.ts";
import type { FileDiff, Review } from "../../protocol/review.ts";
import { Sample } from "../../protocol/sample.ts";
import type { Chain } from "../../receipts/chain.ts";
import { Repository } from "../../runner/git/repository.ts";
import { changesBetween } from "../../runner/git/trees.ts";
import { describeProof, linesToTest } from "../../verdict/proof.ts";
import { diffText, HEADINGS, partsOf, reviewFailures, titleOf } from "../../verdict/review.ts";

/** A run's change for a reviewer: in the terminal, and in a pull request. */

interface Style {
  heading(text: string): string;
  text(text: string): string;
  block(title: string, text: string, language: string): string;
}

const TERMINAL: Style = {
  heading: (text) => `${text}:`,
  text: (text) => text,
  block: (title, text) => [title && `  ┌ ${title}`, text.trimEnd().replace(/^/gm, "  │ ")].filter(Boolean).join("\n"),
};

const MARKDOWN: Style = {
  heading: (text) => `#### ${text}`,
  text: escapeMarkdown,
  block(title, text, language) {
    // Make the code fence longer than any run of backticks in the text, so that the text cannot close it.
    const fence = "`".repeat((text.match(/`+/g) ?? []).reduce((most, run) => Math.max(most, run.length + 1), 3));
    return `${title && `**${escapeMarkdown(title)}**\n\n`}${fence}${language}\n${text.trimEnd()}\n${fence}`;
  },
};

function paragraphsOf(review: Review, { heading, text, block }: Style): string[] {
  const { failures, proof, command, files, changedCount } = review;
  const { guarded, source, isPartial } = partsOf(review);
  const section = (title: string, blocks: string[]) => (blocks.length > 0 ? [heading(title), ...blocks] : []);
  const diffs = (shown: FileDiff[]) => shown.map((file) => block(titleOf(file), diffText(file, proof), "diff"));
  const lacking = files ? "Not all of the change is shown." : "The diff is not available here.";
  return [
    ...section(HEADINGS.guarded, diffs(guarded)),
    ...section(
      HEADINGS.failures,
      failures.map(({ name, message }) => block(name, message, "")),
    ),
    ...section(HEADINGS.source, diffs(source)),
    ...(isPartial && changedCount > 0
      ? [text(`${lacking} To see it, run this where the checks ran:`), block("", command, "sh")]
      : []),
  ];
}

/** A run's review as terminal text. Empty if its checks have not run, or the server is too old to give one. */
export async function describeReview(runId: string): Promise<string> {
  const { review } = await admin((api) => api.runs[":id"].review.$get, { param: { id: runId } }).catch((error) => {
    if (error instanceof Problem && error.code === "not_found") return { review: null };
    throw error;
  });
  return review ? paragraphsOf(review, TERMINAL).join("\n\n") : "";
}

const Observed = z.object({
  changed: Sample,
  protectedChanged: Sample,
  original: Pass.omit({ purpose: true }).nullable(),
  otherPasses: z.array(Pass).default([]),
});

/** Builds a review from receipts. They hold no source, so the diff comes from `dir`, if its git has both trees. */
export async function reviewIn({ facts, seal }: Chain, dir: string): Promise<Review | null> {
  const { base, tree, attempt, proof = null } = seal;
  const verify = facts.findLast((fact) => fact.kind === "stage" && fact.stage === "verify" && fact.attempt === attempt);
  const { data: observed } = Observed.safeParse(verify?.kind === "stage" && verify.observed);
  if (!observed || !base || !tree) return null;
  const { changed, protectedChanged, original, otherPasses } = observed;
  const files = await Repository.open(dir)
    .then(async ({ git }) => {
      const { diffForReview } = await import("../../runner/review.ts");
      const mask = (line: string, length: number) => clip(maskSecrets(line), length);
      return diffForReview(git, await changesBetween(git, base, tree), protectedChanged.names, mask);
    })
    .catch(() => null);
  const failures = reviewFailures([...(original ? [{ ...original, purpose: "base_tests" }] : []), ...otherPasses]);
  return { tree, files, changedCount: changed.count, command: join(["git", "diff", base, tree]), failures, proof };
}

/** Markdown paragraphs on the proof and the change, to follow a receipt chain's summary. */
export async function markdownReview(chain: Chain, dir: string): Promise<string[]> {
  const [{ proof }, review] = [chain.seal, await reviewIn(chain, dir)];
  const details = proof
    ? [...linesToTest(proof), ...proof.tests.map((test) => `Fails without the change: ${test}`)]
    : [];
  return [
    ...(proof
      ? [
          MARKDOWN.heading("Proof"),
          escapeMarkdown(`${describeProof(proof)} ${proof.level === "unknown" ? "" : (proof.reason ?? "")}`.trim()),
        ]
      : []),
    details.map((line) => `- ${escapeMarkdown(line)}`).join("\n"),
    ...(review ? paragraphsOf(review, MARKDOWN) : []),
  ].filter(Boolean);
}
