import type { Evidence } from "../../protocol/evidence.ts";
import { upgradeEvidence } from "../../protocol/versions.ts";
import { noPrecedents, RUN_FORMAT, type Run } from "./state.ts";

/** Upgrades a stored run to the current format. Release 0.1.0 stored no `format`. The verdict keeps its wording. */
export function upgradeRun(stored: Run): Run {
  if (stored.format) return stored;
  const { research, work } = stored;
  return {
    ...stored,
    format: RUN_FORMAT,
    folder: null,
    machine: null,
    precedents: noPrecedents(),
    rejectedBy: null,
    research: research && { ...research, baseline: { ...research.baseline, purpose: "base" } },
    work: {
      ...work,
      dogfood: work.dogfood && { ...work.dogfood, tree: work.dogfood.command && work.tree },
      verification: upgradeEvidence(work.verification) as Evidence | null,
    },
  };
}
