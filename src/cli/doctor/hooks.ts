import type { Agent } from "../../agents/agent.ts";
import { type Health, healthFile } from "../../agents/hooks/state.ts";
import { AGENTS } from "../../agents/index.ts";
import { agentsSetUpIn, planSetup } from "../../agents/setup/index.ts";
import { readJson } from "../../local/files.ts";
import { Repository } from "../../runner/git/repository.ts";
import { ago } from "../terminal.ts";
import { type Diagnosis, faultIn, ok, warning } from "./diagnosis.ts";

/** Each of an agent's hooks that has run on this machine, with how its last run went. */
function lastRuns({ name, title, events }: Agent): Diagnosis[] {
  return Object.keys(events).flatMap((event) => {
    const health = readJson<Health>(healthFile(name, event));
    if (!health) return [];
    const hook = `${title}'s ${event} hook`;
    return health.error === null
      ? [ok("hooks", `${hook} worked ${ago(health.at)}`)]
      : [
          warning(
            "hooks",
            `${hook} failed ${ago(health.at)}: ${health.error.split("\n")[0]}`,
            "Mend that. Its next run updates this line.",
          ),
        ];
  });
}

async function examineSettings(repository: Repository, agent: Agent): Promise<Diagnosis[]> {
  const { title, name, leftToDo } = agent;
  const [stale] = await planSetup(repository, agent, "add");
  if (stale) {
    const message = `${stale.file} does not have ${title}'s entries as this Waybill writes them.`;
    return [warning("hooks", message, `Unless you edited them, run \`waybill setup --agent ${name}\`.`)];
  }
  return lastRuns(agent).length > 0 ? [] : [warning("hooks", `None of ${title}'s hooks has run yet.`, leftToDo)];
}

/** The hooks' findings, and whether any agent is set up in the repository. */
export async function examineHooks(dir: string): Promise<{ findings: Diagnosis[]; isSetUp: boolean }> {
  const repository = await Repository.find(dir).catch(() => null);
  const setUp = repository ? agentsSetUpIn(repository) : [];
  const findings: Diagnosis[] = [];
  for (const agent of Object.values(AGENTS)) {
    if (repository && setUp.includes(agent))
      findings.push(...(await examineSettings(repository, agent).catch((error) => [faultIn("hooks", error)])));
    findings.push(...lastRuns(agent));
  }
  return { findings, isSetUp: setUp.length > 0 };
}
