import { FACET_COLUMNS, namedGroups } from "../calls/facets.ts";
import { sum } from "../platform/statistics.ts";
import type { Scope } from "../platform/worker/database.ts";
import type { Facet } from "../protocol/reports/breakdown.ts";
import { readEvidence } from "./evidence.ts";
import { decideRegressionGate } from "./regression.ts";
import { countSessionsBy } from "./scores.ts";
import type { Question } from "./series.ts";

/** What the gate says of each value of a facet, as if it were asked about that one alone. Null if no facet is given. */
export async function gateGroups(scope: Scope, { filter = {}, ...question }: Question, facet?: Facet) {
  if (!facet) return null;
  const sizes = (await countSessionsBy(scope, { filter }, facet)).map((group) => ({ ...group, stored: group.value }));
  const groups = [];
  for (const { value, stored } of await namedGroups(scope, facet, sizes, ({ sessions }) => sessions)) {
    const evidence = await readEvidence(scope, { ...question, filter: { ...filter, [FACET_COLUMNS[facet]]: stored } });
    const { passed, status, summary } = decideRegressionGate(evidence);
    groups.push({ value, passed, status, summary });
  }
  return groups;
}

export async function readRegressionGate(scope: Scope, question?: Question) {
  const evidence = await readEvidence(scope, question);
  const gate = decideRegressionGate(evidence);
  const latest = (loop: string) => gate.details[loop]?.latestScore ?? null;
  return {
    weeklyResetScore: latest("weekly_reset"),
    preDelegationScore: latest("pre_delegation"),
    companySearchScore: latest("company_search"),
    ...gate,
    openFailureCount: sum(
      evidence.flatMap(({ cases }) =>
        cases.map(({ isClaimed, isFilteredOut, count }) => (isClaimed || isFilteredOut ? 0 : count)),
      ),
    ),
  };
}
