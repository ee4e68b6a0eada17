import { escapeMarkdown } from "../platform/text.ts";
import type { Chain } from "./chain.ts";

export function standing({ seal }: Chain): string {
  if (seal.verified) return "verified";
  return seal.acceptedBy
    ? `accepted by ${seal.acceptedBy}, not verified`
    : `${seal.status.replace("_", " ")}, not verified`;
}

/** A chain's summary for a pull request. */
export function markdownSummary(chain: Chain, objections: string[]): string {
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
  return [
    `### Waybill: ${objections.length ? "refused" : escapeMarkdown(standing(chain))}`,
    `**Goal:** ${escapeMarkdown(seal.goal)}`,
    [...objections, ...seal.reasons].map((reason) => `- ${escapeMarkdown(reason)}`).join("\n"),
    ["| Attempt | Stage | Result | Summary | Evidence |", "|---|---|---|---|---|", ...rows].join("\n"),
    `Run \`${runId}\`, tree \`${seal.tree ?? "none"}\`, base \`${seal.base ?? "none"}\`, ${facts.length} signed receipts.`,
  ].join("\n\n");
}
