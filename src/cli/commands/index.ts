import type { Command } from "commander";
import { addAccess } from "./access.ts";
import { addAgentCommands } from "./agents.ts";
import { addDashboard } from "./dashboard.ts";
import { addDecisions } from "./decisions.ts";
import { addDoctor } from "./doctor.ts";
import { addDogfood } from "./dogfood.ts";
import { addGithub } from "./github.ts";
import { addImport } from "./import.ts";
import { addInit } from "./init.ts";
import { addKeys } from "./keys.ts";
import { addPatterns } from "./patterns.ts";
import { addPolicy } from "./policy.ts";
import { addReceipts } from "./receipts.ts";
import { addRunner } from "./runner.ts";
import { addRuns } from "./runs.ts";
import { addSetup } from "./setup.ts";
import { addSync } from "./sync.ts";
import { addUp } from "./up.ts";
import { addWebhooks } from "./webhooks.ts";

const IN_ORDER = [
  addSetup,
  addUp,
  addInit,
  addRuns,
  addDecisions,
  addReceipts,
  addGithub,
  addRunner,
  addDogfood,
  addImport,
  addAgentCommands,
  addPatterns,
  addWebhooks,
  addPolicy,
  addAccess,
  addKeys,
  addSync,
  addDashboard,
  addDoctor,
];

export function addOtherCommands(program: Command): void {
  for (const add of IN_ORDER) add(program);
}
