import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Command } from "commander";
import { LOCAL_SETTINGS } from "../../agents/claude-code.ts";
import { userPath } from "../../local/files.ts";
import { some } from "../../platform/text.ts";
import { CONFIG_FILE } from "../../protocol/config.ts";
import { parseConfig } from "../../runner/git/base.ts";
import { Repository } from "../../runner/git/repository.ts";
import { snapshot } from "../../runner/git/snapshot.ts";
import { filesOf } from "../../runner/git/trees.ts";
import { reportOf } from "../../runner/reports/index.ts";
import { print } from "../terminal.ts";

async function writeConfig(repository: Repository): Promise<void> {
  const path = join(repository.root, CONFIG_FILE);
  if (existsSync(path)) {
    parseConfig(readFileSync(path), "in the working copy");
    print(`${CONFIG_FILE} is already there and is valid. It was left alone.`);
    return;
  }
  const { detectConfig } = await import("../../runner/toolchains/index.ts");
  const config = await detectConfig(await filesOf(repository.git, (await snapshot(repository)).tree));
  writeFileSync(path, `${JSON.stringify(config, null, 2)}\n`);
  print(`Wrote ${CONFIG_FILE}.`);
  for (const check of config.checks ?? []) {
    print(`  check "${check.name}": ${check.command}`);
    if (reportOf(check)) continue;
    print('    It gives no per-test results, so vanished tests cannot be seen. Add "junit" if it can write a report.');
  }
  if (config.source)
    print(`  source: ${some(config.source, 8)}\n    A change must also pass with every other path as the base has it.`);
  if (config.unchecked)
    print(
      `  unchecked: ${some(config.unchecked, 8)}\n    No check runs their tests, so a change there is held. Add one for each.`,
    );
  if (!config.checks?.length)
    print('  No tests were found. Add a check: "checks": [{ "name": "test", "command": "…" }]');
  print("Read it, then commit it to the default branch: runs take their configuration from there.");
}

export function addInit(program: Command): void {
  program
    .command("init")
    .description(`write ${CONFIG_FILE} from what the repository has`)
    .option("--repo <PATH>", "the repository (default: this one)")
    .option("--hooks", `also log Claude Code's tool calls, by hooks in ${LOCAL_SETTINGS}`)
    .action(async (options: { repo?: string; hooks?: boolean }) => {
      const repository = await Repository.open(userPath(options.repo));
      await writeConfig(repository);
      if (!options.hooks) return;
      const { installLoggingHooks } = await import("../../agents/setup/index.ts");
      print(
        (await installLoggingHooks(repository))
          ? `Added the hooks to ${LOCAL_SETTINGS}. Restart Claude Code to use them. They log its calls; \`waybill setup\` adds those that check its work.`
          : `The hooks are already in ${LOCAL_SETTINGS}.`,
      );
    });
}
