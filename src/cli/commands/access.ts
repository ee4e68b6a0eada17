import { type Command, Option } from "commander";
import { admin } from "../../local/admin.ts";
import { confirmAsPerson } from "../../local/discover.ts";
import { olderServer } from "../../local/http.ts";
import { endOf, OWN_SERVER, TOKEN_KINDS } from "../../platform/caller.ts";
import { ago, print, repeated, show, table } from "../terminal.ts";
import { timeAhead } from "../times.ts";
import { addServers } from "./servers.ts";

function binding(text: string, earlier: Record<string, string> = {}) {
  const [policy = "", server = OWN_SERVER] = text.split("=").reverse();
  return { ...earlier, [server]: policy };
}

const minuteOf = (time: number) => `${new Date(time).toISOString().slice(0, 16)}Z`;

function addGrants(grant: Command): void {
  const policyOption = [
    "--policy <[SERVER=]NAME>",
    "its policy for Waybill's own tools, or for a server; may be repeated",
    binding,
  ] as const;
  const expiresOption = [
    "--expires <WHEN>",
    "when it stops working: a date, or a span such as 90d",
    timeAhead,
  ] as const;
  const describeToken = ({ name, token, expiresAt }: { name: string; token: string; expiresAt: number | null }) =>
    `The token of ${name}, ${expiresAt ? `good until ${minuteOf(expiresAt)} and ` : ""}shown only now:\n${token}`;
  grant
    .command("create <name>")
    .description("make a named token, shown once")
    .addOption(new Option("--kind <kind>").choices(TOKEN_KINDS).default("agent"))
    .option(...policyOption)
    .option("--server <NAME>", `the only servers it opens ("${OWN_SERVER}" is ours); may be repeated`, repeated)
    .option("--checkout <NAME>", "the only checkouts it may use; may be repeated", repeated)
    .option(...expiresOption)
    .option("--json")
    .action(async (name: string, options) => {
      const json = {
        name,
        kind: options.kind,
        policies: options.policy,
        servers: options.server,
        checkouts: options.checkout,
        expiresAt: options.expires,
      };
      await confirmAsPerson(`Make the ${options.kind} token ${name}?`);
      const made = await admin((api) => api.grants.$post, { json });
      if (options.expires && !made.expiresAt) {
        await admin((api) => api.grants[":name"].$delete, { param: { name } });
        throw olderServer();
      }
      show(options, made, describeToken);
    });
  grant
    .command("rotate <name>")
    .description("give a grant a new token, and end the old one")
    .option(...expiresOption)
    .option("--json")
    .action(async (name: string, options) => {
      await confirmAsPerson(`End the token of ${name}, and make a new one?`);
      const json = { expiresAt: options.expires };
      show(options, await admin((api) => api.grants[":name"].token.$post, { param: { name }, json }), describeToken);
    });
  grant
    .command("bind <name>")
    .description("change which policies a grant is under")
    .requiredOption(...policyOption)
    .action(async (name: string, options) => {
      await confirmAsPerson(`Change the policies of ${name}?`);
      await admin((api) => api.grants[":name"].$patch, { param: { name }, json: { policies: options.policy } });
      print(`${name} is bound.`);
    });
  grant
    .command("list")
    .option("--json")
    .action(async (options) => {
      const listed = await admin((api) => api.grants.$get);
      const rows = listed.grants.map((row) => {
        const { name, kind, policies, servers, checkouts, lastUsedAt, expiresAt } = row;
        const bound = Object.entries(policies).map((pair) => pair.join("="));
        return [
          name,
          endOf(row) ?? kind,
          bound.join(" ") || null,
          servers?.join(" ") ?? "all",
          checkouts?.join(" ") ?? "all",
          lastUsedAt ? ago(lastUsedAt) : null,
          expiresAt ? minuteOf(expiresAt) : "never",
        ];
      });
      show(options, listed, () =>
        table(["GRANT", "KIND", "POLICIES", "SERVERS", "CHECKOUTS", "LAST USED", "EXPIRES"], rows, ""),
      );
    });
  grant.command("revoke <name>").action(async (name: string) => {
    await admin((api) => api.grants[":name"].$delete, { param: { name } });
    print(`Revoked ${name}. It stops working everywhere within five seconds.`);
  });
}

function addWorkspaces(program: Command): void {
  const workspace = program.command("workspace").description("separate teams on one instance; needs the owner's token");
  workspace
    .command("create <name>")
    .option("--json")
    .action(async (name: string, options) => {
      await confirmAsPerson(`Make workspace ${name}?`);
      const made = await admin((api) => api.workspaces.$post, { json: { name } });
      show(options, made, ({ token }) => `The admin token of ${name}, shown only now:\n${token}`);
    });
  workspace
    .command("list")
    .option("--json")
    .action(async (options) =>
      show(options, await admin((api) => api.workspaces.$get), ({ workspaces }) =>
        table(
          ["WORKSPACE", "MADE"],
          workspaces.map(({ name, createdAt }) => [name, ago(createdAt)]),
          "",
        ),
      ),
    );
}

export function addAccess(program: Command): void {
  addWorkspaces(program);
  addServers(program.command("server").description("upstream MCP servers behind the gateway"));
  addGrants(program.command("grant").description("tokens, and what each may use"));
  program
    .command("audit")
    .description("the newest administrative changes")
    .option("--before <ID>", "only those before this one")
    .option("--json")
    .action(async ({ json, before }) =>
      show({ json }, await admin((api) => api.audit.$get, { query: { before } }), ({ entries }) =>
        table(
          ["ID", "WHEN", "TOKEN", "ACTION", "SUBJECT"],
          entries.map((row) => [row.id, ago(row.at), row.actor, row.action, row.subject]),
          "Nothing yet.",
        ),
      ),
    );
}
