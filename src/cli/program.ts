import { Command } from "commander";
import { description, version } from "../../package.json";
import { addAccess } from "./commands/access.ts";
import { addCheck } from "./commands/check.ts";
import { addDashboard } from "./commands/dashboard.ts";
import { addDecisions } from "./commands/decisions.ts";
import { addDoctor } from "./commands/doctor.ts";
import { addDogfood } from "./commands/dogfood.ts";
import { addHook } from "./commands/hook.ts";
import { addImport } from "./commands/import.ts";
import { addInit } from "./commands/init.ts";
import { addKeys } from "./commands/keys.ts";
import { addPatterns } from "./commands/patterns.ts";
import { addPolicy } from "./commands/policy.ts";
import { addReceipts } from "./commands/receipts.ts";
import { addRunner } from "./commands/runner.ts";
import { addRuns } from "./commands/runs.ts";
import { addSync } from "./commands/sync.ts";
import { addUp } from "./commands/up.ts";

export const program = new Command("waybill").description(description).version(version).exitOverride();
for (const add of [
  addCheck,
  addUp,
  addInit,
  addRuns,
  addDecisions,
  addReceipts,
  addRunner,
  addDogfood,
  addImport,
  addHook,
  addPatterns,
  addPolicy,
  addAccess,
  addKeys,
  addSync,
  addDashboard,
  addDoctor,
])
  add(program);
