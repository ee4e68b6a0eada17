import type { RunView } from "../../protocol/view.ts";

/** Decides whether a stop is blocked. Pure. */

export const MOST_BLOCKS = 3;

/** Words of every block, by which it is known when an agent turns it into a prompt. */
export const HANDOVER_HINT = "If you cannot do this honestly, hand it to a person";

/** What an agent session has been blocked for. */
export interface Blocks {
  /** The concerns of each block since the last stop that was let through. */
  inARow: Concern[][];
  /** Whether a person has prompted since the last block. */
  promptedSince: boolean;
  /** What has been raised once, and so is the person's to decide: how many lines or causes, by concern and place. */
  raised: Record<string, number>;
}

export const NO_BLOCKS: Blocks = { inARow: [], promptedSince: false, raised: {} };

export type Concern = "failure" | "held" | "suspect" | "untested";

const TEST_EDITS = ["protected_edits", "config_changed", "tests_vanished", "tests_skipped", "tests_weakened"];

export const testEditsIn = ({ verification }: RunView) =>
  verification.causes.filter(({ code }) => TEST_EDITS.includes(code));

/** Whether the change broke something, or falls short of a required proof. What fails at the base too is neither. */
export const hasNewFailure = ({ status, verification: { newFailures, causes } }: RunView) =>
  status === "failed" && (!!newFailures?.length || causes.some(({ code }) => code === "proof_required"));

/** The places of each concern that is raised only once, most serious first. */
function placesIn(run: RunView): [Concern, string[]][] {
  const { proof, acceptedBy, rejectedBy, changedFiles } = run.verification;
  if (acceptedBy || rejectedBy || run.status === "failed") return [];
  const survivors = proof?.survivors.map(({ path }) => path) ?? [];
  return [
    ["held", testEditsIn(run).map(({ code, message }) => `${code} ${/\((.*?)\)/.exec(message)?.[1]}`)],
    ["suspect", proof?.suspects.map(({ path }) => path) ?? []],
    ["untested", survivors.length === 0 && proof?.level === "untested" ? changedFiles : survivors],
  ];
}

/**
 * The blocks that count against a stop. They start again only at a stop that no block caused: one that follows a
 * person's prompt, and that the agent does not say it was sent back for.
 */
export const blocksBefore = (blocks: Blocks, { followsBlock }: { followsBlock: boolean }): Blocks => ({
  ...blocks,
  inARow: blocks.promptedSince && !followsBlock ? [] : blocks.inARow,
  promptedSince: false,
});

/** The concerns for which to block a stop, none if it is let through, and the blocks after it. */
export function decideStop(run: RunView, before: Blocks): { concerns: Concern[]; blocks: Blocks } {
  const raised = { ...before.raised };
  const fresh = placesIn(run).flatMap(([concern, places]) => {
    const counts = places.map(
      (place) => [`${concern} ${place}`, places.filter((other) => other === place).length] as const,
    );
    const isNew = counts.some(([key, count]) => count > (before.raised[key] ?? 0));
    for (const [key, count] of counts) raised[key] = Math.max(count, raised[key] ?? 0);
    return isNew && !before.inARow.flat().includes(concern) ? [concern] : [];
  });
  const concerns: Concern[] = before.inARow.length >= MOST_BLOCKS ? [] : hasNewFailure(run) ? ["failure"] : fresh;
  return {
    concerns,
    blocks: { inARow: concerns.length > 0 ? [...before.inARow, concerns] : [], promptedSince: false, raised },
  };
}
