import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Command } from "commander";
import { userPath } from "../../local/files.ts";
import { CONFIG_FILE } from "../../protocol/config.ts";
import { parseConfig } from "../../runner/git/base.ts";
import { detectConfig } from "../../runner/git/detect.ts";
import { repositoryRoot } from "../../runner/git/git.ts";
import { installHooks, SETTINGS_FILE } from "../import/install-hooks.ts";
import { print } from "../terminal.ts";

function writeConfig(root: string): void {
  const path = join(root, CONFIG_FILE);
  if (existsSync(path)) {
    parseConfig(readFileSync(path), "in the working copy");
    print(`${CONFIG_FILE} is already there and is valid. It was left alone.`);
    return;
  }
  const config = detectConfig(root);
  writeFileSync(path, `${JSON.stringify(config, null, 2)}\n`);
  print(`Wrote ${CONFIG_FILE}.`);
  for (const { name, command, junit } of config.checks ?? []) {
    print(`  check "${name}": ${command}`);
    if (!junit) print('    It writes no JUnit report, so vanished tests cannot be seen. Add "junit" if it can.');
  }
  if (!config.checks?.length)
    print('  No tests were found. Add a check: "checks": [{ "name": "test", "command": "…" }]');
  print("Read it, then commit it to the default branch: runs take their configuration from there.");
}

export function addInit(program: Command): void {
  program
    .command("init")
    .description(`write ${CONFIG_FILE} from what the repository has`)
    .option("--repo <PATH>", "the repository (default: this one)")
    .option("--hooks", `also log Claude Code's tool calls, by hooks in ${SETTINGS_FILE}`)
    .action(async (options: { repo?: string; hooks?: boolean }) => {
      const root = await repositoryRoot(userPath(options.repo));
      writeConfig(root);
      if (!options.hooks) return;
      print(
        installHooks(root)
          ? `Added the hooks to ${SETTINGS_FILE}. It names paths on this machine, so keep it out of git. Restart Claude Code to use them.`
          : `The hooks are already in ${SETTINGS_FILE}.`,
      );
    });
}
