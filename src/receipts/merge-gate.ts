import { meets, type Requirement } from "./proof.ts";
import type { SealFact } from "./statement.ts";

/** The commit to be merged: its tree, its merge-base, and the digest of the target branch's waybill.json. */
export interface Candidate {
  tree: string;
  mergeBase: string;
  configDigest: string | null;
}

export interface MergeRequirements {
  candidate?: Candidate;
  allowAccepted?: boolean;
  runner?: string;
  require?: Requirement;
}

export const ALLOW_ACCEPTED = "Pass --allow-accepted to admit that.";

/** The merge gate: lists the reasons why a sealed run fails the requirements. Empty if it meets them. */
export function objections(seal: SealFact, { candidate, allowAccepted, runner, require }: MergeRequirements): string[] {
  const found: string[] = [];
  if (runner && (seal.runners.length === 0 || seal.runners.some((name) => name !== runner))) {
    found.push(`The run was observed by ${seal.runners.join(" and ") || "no runner"}, not by ${runner} alone.`);
  }
  const level = seal.proof?.level ?? "unknown";
  if (require && !meets(level, require)) found.push(`The change must be ${require}, but its proof is ${level}.`);
  // A proof level alone is not enough: a test edited to expect a bug also fails without the change.
  if ((candidate || require) && !seal.verified && !(allowAccepted && seal.acceptedBy)) {
    found.push(
      seal.acceptedBy
        ? `The run was accepted by ${seal.acceptedBy}, not verified. ${ALLOW_ACCEPTED}`
        : `The run is not verified: it ended ${seal.status}.`,
    );
  }
  if (!candidate) return found;
  if (seal.tree !== candidate.tree) {
    found.push(`The run covers tree ${seal.tree ?? "(none)"}, but the commit's tree is ${candidate.tree}.`);
  }
  if (seal.base !== candidate.mergeBase) {
    const chosen = seal.baseSource === "caller" ? " The caller chose that base: check again without --base." : "";
    found.push(
      `The run started from ${seal.base ?? "(none)"}, but the commit's merge-base is ${candidate.mergeBase}.${chosen}`,
    );
  }
  if (seal.configDigest === null || seal.configDigest.includes(":")) {
    const advice = candidate.configDigest ? "Rebase and run again." : "Commit one to the base branch, and run again.";
    found.push(`The run was not checked under a committed waybill.json. ${advice}`);
  } else if (seal.configDigest !== candidate.configDigest) {
    found.push("The run was checked under another waybill.json than the base branch has. Rebase and run again.");
  }
  return found;
}
