import type { Command } from "commander";
import { admin } from "../../local/admin.ts";
import type { Api, Reply } from "../../local/client.ts";
import { confirmAsPerson, findServer } from "../../local/discover.ts";
import { readUserFile, userPath } from "../../local/files.ts";
import { Gate } from "../../local/gate.ts";
import { BUILTIN, OWN_SERVER } from "../../platform/caller.ts";
import { Problem } from "../../platform/errors.ts";
import { groupByOption, groupTable, requireSliced, withFilters } from "../filters.ts";
import { ago, print, show, table, wholeNumber } from "../terminal.ts";
import { addApprovals } from "./approvals.ts";

type Described = Reply<Api["policies"][":name"]["$get"]>;

interface Which {
  name?: string;
  server?: string;
  json?: boolean;
}

const nameOf = ({ name, server }: Which) => name ?? (server && server !== OWN_SERVER ? server : "default");
const policyNamed = (which: Which, before?: string) =>
  admin((api) => api.policies[":name"].$get, { param: { name: nameOf(which) }, query: { before } });
const withWarnings = (text: string, warnings: string[]) =>
  [text, ...warnings.map((warning) => `Warning: ${warning}`)].join("\n");

function describe({ name, version, source, shadow }: Described): string {
  const inForce = `# ${name}@${version} is in force${version === 0 ? " (built in)" : ""}.\n${source.trimEnd()}`;
  if (!shadow) return inForce;
  const rows = shadow.wouldStop.map(({ tool, rule, calls, lastAt }) => [tool, rule, calls, ago(lastAt ?? 0)]);
  const stopped = table(["TOOL", "RULE", "CALLS", "LAST"], rows, "nothing so far");
  return `${inForce}\n\n${`Draft ${name}@${shadow.version} runs in shadow. It would have stopped:\n${stopped}`.replace(/^/gm, "# ")}`;
}

/** A policy's text. One that was suggested for a server is not taken for that of Waybill's own tools. */
function readPolicyFile(file: string, { name, server }: Which): string {
  const source = readUserFile(file);
  const meant = /^# A starting policy for ([\w.-]+?)[.:] /m.exec(source)?.[1] ?? OWN_SERVER;
  if (name || server || meant === OWN_SERVER) return source;
  throw new Problem("invalid", `${file} is a policy for ${meant}. Add --server ${meant}.`);
}

/** Has this machine's hooks learn of a change at once, so that they know what to do if the server then stops. */
async function tellHooks(name: string): Promise<void> {
  if (name === BUILTIN) await new Gate(BUILTIN, userPath()).refresh().catch(() => {});
}

async function check(file: string, options: Which): Promise<void> {
  const source = readPolicyFile(file, options);
  (await import("../../protocol/policy/parse.ts")).parsePolicy(source);
  const running = await findServer("admin").catch(() => null);
  const { warnings } = running
    ? await admin((api) => api.policies[":name"].check.$post, {
        param: { name: nameOf(options) },
        json: { source, server: options.server },
      })
    : { warnings: ["No server is running, so its tool names were not checked."] };
  show(options, { valid: true, warnings }, () => withWarnings(`${file} is a valid policy.`, warnings));
}

function addPolicyCommands(policy: Command): void {
  const command = (usage: string, description: string) =>
    policy
      .command(usage)
      .description(description)
      .option(
        "--server <NAME>",
        "the policy of this server, or builtin for agents' own tools (default: that of Waybill's tools)",
      )
      .option("--name <NAME>", "a named policy, to bind grants to")
      .option("--json");

  command("check <file>", "find mistakes in a policy, without applying it").action(check);
  command("apply <file>", "put a policy in force")
    .option("--shadow", "run it beside the one in force, and only record what it would stop")
    .action(async (file: string, options) => {
      const [name, json] = [
        nameOf(options),
        { source: readPolicyFile(file, options), shadow: options.shadow, server: options.server },
      ];
      await confirmAsPerson(`Apply ${file} as policy ${name}?`);
      const applied = await admin((api) => api.policies[":name"].$put, { param: { name }, json });
      await tellHooks(name);
      show(options, applied, ({ version, warnings }) =>
        withWarnings(`${name}@${version} ${options.shadow ? "runs in shadow" : "is in force"}.`, warnings),
      );
    });
  command("show", "the policy in force, and what its draft would have stopped").action(async (options) =>
    show(options, await policyNamed(options), describe),
  );
  command("history", "a policy's versions")
    .option("--before <VERSION>", "only those before this one")
    .action(async (options) => {
      const { history, version } = await policyNamed(options, options.before);
      const rows = history.map((row) => [
        row.version,
        row.version === version ? "in force" : row.draft ? "draft" : "",
        row.author,
        ago(row.createdAt),
      ]);
      show(options, { history }, () =>
        table(["VERSION", "", "BY", "APPLIED"], rows, "Nothing has been applied; the built-in version 0 is in force."),
      );
    });
  command("rollback [version]", "put an earlier version in force again").action(
    async (to: string | undefined, options) => {
      const name = nameOf(options);
      const json = { to: to === undefined ? undefined : wholeNumber(to) };
      await confirmAsPerson(`Roll back policy ${name}?`);
      const done = await admin((api) => api.policies[":name"].rollback.$post, { param: { name }, json });
      await tellHooks(name);
      show(
        options,
        done,
        ({ version, restored }) => `${name}@${version} is in force, the same as version ${restored}.`,
      );
    },
  );
  policy
    .command("suggest [server]")
    .description("print a starting policy from a server's tools and their observed use")
    .action(async (server = OWN_SERVER) =>
      print(
        (await admin((api) => api.servers[":name"].suggestion.$post, { param: { name: server } })).source.trimEnd(),
      ),
    );
  withFilters(policy.command("log"), "calls")
    .description("the newest decisions")
    .option("--decision <allowed|denied|held>")
    .option("--server <NAME>")
    .option("--tool <NAME>")
    .addOption(groupByOption())
    .option("--limit <N>")
    .option("--before <ID>", "only those before this one")
    .option("--json")
    .action(async ({ json, ...query }) => {
      const log = await admin((api) => api.decisions.$get, { query });
      // Every release has filtered by grant.
      requireSliced({ ...query, grant: undefined }, log);
      const rows = log.decisions.map((row) => [
        ago(row.at),
        row.grant,
        row.tool,
        row.decision,
        row.policy,
        row.rule,
        row.durationMs,
        row.argumentNames,
        row.reason,
      ]);
      const header = ["WHEN", "GRANT", "TOOL", "DECISION", "POLICY", "RULE", "MS", "ARGUMENTS", "REASON"];
      const more =
        rows.length > 0 && log.total > rows.length
          ? `\n${rows.length} of ${log.total}. For older ones, add --before ${log.decisions.at(-1)?.id}.`
          : "";
      const groups = groupTable(query.groupBy, log.groups, {
        CALLS: ({ total }) => total,
        ALLOWED: ({ allowed }) => allowed,
        DENIED: ({ denied }) => denied,
        HELD: ({ held }) => held,
      });
      show({ json }, log, () => table(header, rows, "No such decisions.") + more + groups);
    });
}

export function addPolicy(program: Command): void {
  addPolicyCommands(program.command("policy").description("what agents may call"));
  addApprovals(program.command("approvals").description("calls that are held for a person"));
}
