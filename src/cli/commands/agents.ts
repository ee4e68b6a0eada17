import { type Command, Option } from "commander";
import { IF_SET_UP } from "../../agents/entries.ts";
import { userPath } from "../../local/files.ts";
import { BUILTIN, OWN_SERVER } from "../../platform/caller.ts";
import { Problem, parse } from "../../platform/errors.ts";
import { slug } from "../../platform/limits.ts";
import { AGENT_NAMES, type AgentName } from "../../protocol/config.ts";
import { show } from "../terminal.ts";

/** The commands that agents run: `hook`, `mcp` and `handover`. */

const NO_WAY_OUT = "From inside a sandbox, call the check_work tool with `handover` instead.";

async function handover(reason: string, options: { json?: boolean }): Promise<void> {
  const [{ handOver }, { HANDED_OVER, noticeOf }] = await Promise.all([
    import("../../agents/handover.ts"),
    import("../../agents/wording.ts"),
  ]);
  const run = await handOver(userPath(), reason).catch((error) => {
    const isSandboxed = /^E(ROFS|ACCES|PERM)$/.test(error.code) || error.code === "unavailable";
    throw isSandboxed ? new Problem("unavailable", `${error.message}\n${NO_WAY_OUT}`) : error;
  });
  show(options, run, () => (run ? `${noticeOf(run)}\n${HANDED_OVER}` : HANDED_OVER));
}

interface McpOptions {
  server?: string;
  toolsets?: string;
  repo?: string;
  ifSetUp?: AgentName;
}

async function serveServer(name: string, command: string[], dir: string): Promise<void> {
  if ([OWN_SERVER, BUILTIN].includes(name))
    throw new Problem("invalid", `${name} is reserved. Give the server another name.`);
  if (command.length > 0) await (await import("../../stdio/serve.ts")).serveStdioServer(name, command, dir);
  else await (await import("../../stdio/http-bridge.ts")).bridgeToServer(name, dir);
}

export function addAgentCommands(program: Command): void {
  program
    .command("hook")
    .description("answer the agent's hook payload on standard input (`waybill setup` installs this)")
    .option("--agent <NAME>", "the agent in whose settings it is installed")
    .option(IF_SET_UP, "do nothing in a repository that was not set up for that agent")
    .option("--wait <SECONDS>", "how long a stop waits for its check")
    .allowUnknownOption()
    .allowExcessArguments()
    .action(async () => (await import("../../agents/hooks/index.ts")).runHook(process.argv.slice(3)));

  program
    .command("mcp [command...]")
    .description("serve one agent window over stdio, and start the local instance if none is running")
    .option(
      "--server <NAME>",
      "serve this server under its policy: a stdio one that the command after -- starts, or an HTTP one",
    )
    .option("--toolsets <LIST>", "the toolsets to list beside check_work, or all")
    .option("--repo <PATH>", "the agent's folder (default: this one)")
    .addOption(
      new Option(`${IF_SET_UP} <AGENT>`, "list no tool in a repository that was not set up for it").choices(
        AGENT_NAMES,
      ),
    )
    .action(async (command: string[], { server, toolsets, repo, ifSetUp }: McpOptions) => {
      const dir = userPath(repo);
      if (server) return serveServer(parse(slug, server, "server name"), command, dir);
      if (command.length > 0) throw new Problem("invalid", "Name the server that this command starts with --server.");
      const [{ serveBridge }, { isSetUp }] = await Promise.all([
        import("../../agents/bridge.ts"),
        import("../../agents/registry.ts"),
      ]);
      await serveBridge({ dir, toolsets, isActive: !ifSetUp || isSetUp(ifSetUp, dir) });
    });

  program
    .command("handover <reason>")
    .description("as an agent that cannot finish honestly, end the run as needing a person")
    .option("--json")
    .action(handover);
}
