import { type Command, InvalidArgumentError } from "commander";
import { admin } from "../../local/admin.ts";
import { confirmAsPerson, findServer } from "../../local/discover.ts";
import { plural } from "../../platform/text.ts";
import { STDIO } from "../../protocol/gateway.ts";
import { describePolicyOf, signInTo } from "../servers/added.ts";
import { print, printJson, show, table } from "../terminal.ts";

function header(text: string, earlier: Record<string, string> = {}) {
  const [, name, value = ""] = /^\s*([\w-]+)\s*[:=]\s*(.*?)\s*$/.exec(text) ?? [];
  if (!name) throw new InvalidArgumentError('Write it as "Name: value".');
  return { ...earlier, [name]: value };
}

export function addServers(server: Command): void {
  server
    .command("add <name> <url>")
    .description(`put an MCP server behind the gateway, or replace its address and headers; the URL may be "${STDIO}"`)
    .option("--observe", "let every call pass, and log it, until a policy is applied")
    .option("--header <HEADER>", 'sent to it with every request, as "Name: value"; may be repeated', header)
    .option("--client-id <ID>", "an OAuth client that you registered with it, if it registers none by itself")
    .option("--client-secret <SECRET>", "that client's secret")
    .option("--timeout <SECONDS>", "how long it may be silent (default: 55)", Number)
    .option("--json")
    .action(async (name: string, url: string, options) => {
      const client = options.clientId && { id: options.clientId, secret: options.clientSecret };
      const json = {
        name,
        url,
        headers: options.header,
        timeoutSeconds: options.timeout,
        observe: options.observe,
        client,
      };
      await confirmAsPerson(`Add server ${name}?`);
      const added = await admin((api) => api.servers.$post, { json });
      const mcpUrl = (await findServer("admin")).url + added.path;
      if (options.json) return printJson({ ...added, mcpUrl });
      const { warning, toolCount } = added;
      const place =
        url === STDIO
          ? `Agents start ${name} with \`waybill mcp --server ${name} -- COMMAND\`.`
          : `${name} is at ${mcpUrl}.`;
      print([place, toolCount !== null && `It has ${plural(toolCount, "tool")}.`, warning].filter(Boolean).join(" "));
      await signInTo(added);
      print(describePolicyOf(added));
    });
  server
    .command("import <file>")
    .description("put every server of a Claude Code, Cursor or Codex configuration behind the gateway")
    .option("--yes", "do not ask before writing")
    .option("--undo", "put the file's servers back as they were")
    .action(async (file: string, options) => (await import("../servers/import.ts")).importServers(file, options));
  server
    .command("list")
    .description("the servers, and whether each answers now")
    .option("--json")
    .action(async (options) =>
      show(options, await admin((api) => api.servers.probe.$post), ({ servers }) =>
        table(
          ["SERVER", "ORIGIN", "TOOLS", "STATUS"],
          servers.map(({ name, origin, toolCount, trouble }) => [
            name,
            origin,
            toolCount,
            trouble ? `not working: ${trouble}` : origin === STDIO ? "runs on users' machines" : "working",
          ]),
          "None yet. Use `waybill server add NAME URL`, or `waybill server import FILE`.",
        ),
      ),
    );
  server.command("remove <name>").action(async (name: string) => {
    await confirmAsPerson(`Remove server ${name}?`);
    await admin((api) => api.servers[":name"].$delete, { param: { name } });
    print(`Removed ${name}.`);
  });
}
