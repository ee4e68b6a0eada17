import { escapeMarkdown } from "../platform/text.ts";
import type { Chain } from "./chain.ts";

function labelOfSeal({ seal }: Chain): string {
  if (seal.verified) return "verified";
  if (seal.rejectedBy) return `rejected by ${seal.rejectedBy}, not verified`;
  const earlier =
    seal.acceptedTree && seal.acceptedTree !== seal.tree ? ` at tree ${seal.acceptedTree.slice(0, 12)}` : "";
  return seal.acceptedBy
    ? `accepted by ${seal.acceptedBy}${earlier}, not verified`
    : `${seal.status.replace("_", " ")}, not verified`;
}

export function describeSeal(chain: Chain): string {
  const label = labelOfSeal(chain);
  return `The run ${label.startsWith("needs") ? label : `is ${label}`}.`;
}

/** A chain's summary for a pull request. `review` is paragraphs of Markdown about the change. */
export function markdownSummary(chain: Chain, objections: string[], review: string[] = []): string {
  const { seal, facts, runId } = chain;
  const rows = facts.flatMap((fact) => {
    if (fact.kind !== "stage") return [];
    const sources = [
      fact.observed && `observed by ${fact.observed.by}`,
      fact.claimed && `claimed by ${fact.claimed.by}`,
    ];
    const cells = [String(fact.attempt), fact.stage, fact.status, fact.summary, sources.filter(Boolean).join(", ")];
    return [`| ${cells.map(escapeMarkdown).join(" | ")} |`];
  });
  const chosen = seal.baseSource === "caller" ? " (chosen by the caller)" : "";
  return [
    `### Waybill: ${objections.length ? "refused" : escapeMarkdown(labelOfSeal(chain))}`,
    `**Goal:** ${escapeMarkdown(seal.goal)}`,
    [...objections, ...seal.reasons].map((reason) => `- ${escapeMarkdown(reason)}`).join("\n"),
    ...review,
    ["| Attempt | Stage | Result | Summary | Evidence |", "|---|---|---|---|---|", ...rows].join("\n"),
    `Run \`${runId}\`, tree \`${seal.tree ?? "none"}\`, base \`${seal.base ?? "none"}\`${chosen}, ${facts.length} signed receipts.`,
  ].join("\n\n");
}
