import type { Command } from "commander";
import { admin } from "../../local/admin.ts";
import type { Api, Reply } from "../../local/client.ts";
import { confirmAsPerson, findServer } from "../../local/discover.ts";
import { readUserFile } from "../../local/files.ts";
import { OWN_SERVER } from "../../platform/caller.ts";
import { Problem } from "../../platform/errors.ts";
import { oneLine } from "../../platform/text.ts";
import { ago, print, show, table, warn, wholeNumber } from "../terminal.ts";

type Described = Reply<Api["policies"][":name"]["$get"]>;
type PendingApproval = Reply<Api["approvals"]["$get"]>["approvals"][number];

interface Which {
  name?: string;
  server?: string;
  json?: boolean;
}

const nameOf = ({ name, server }: Which) => name ?? (server && server !== OWN_SERVER ? server : "default");
const policyNamed = (which: Which) => admin((api) => api.policies[":name"].$get, { param: { name: nameOf(which) } });
const withWarnings = (text: string, warnings: string[]) =>
  [text, ...warnings.map((warning) => `Warning: ${warning}`)].join("\n");

function describe({ name, version, source, shadow }: Described): string {
  const inForce = `# ${name}@${version} is in force${version === 0 ? " (built in)" : ""}.\n${source.trimEnd()}`;
  if (!shadow) return inForce;
  const rows = shadow.wouldStop.map(({ tool, rule, calls, lastAt }) => [tool, rule, calls, ago(lastAt ?? 0)]);
  const stopped = table(["TOOL", "RULE", "CALLS", "LAST"], rows, "nothing so far");
  return `${inForce}\n\n${`Draft ${name}@${shadow.version} runs in shadow. It would have stopped:\n${stopped}`.replace(/^/gm, "# ")}`;
}

async function check(file: string, options: Which): Promise<void> {
  const source = readUserFile(file);
  (await import("../../protocol/policy/parse.ts")).parsePolicy(source);
  const running = await findServer("admin").catch(() => null);
  const { warnings } = running
    ? await admin((api) => api.policies[":name"].check.$post, { param: { name: nameOf(options) }, json: { source } })
    : { warnings: ["No server is running, so its tool names were not checked."] };
  show(options, { valid: true, warnings }, () => withWarnings(`${file} is a valid policy.`, warnings));
}

function addPolicyCommands(policy: Command): void {
  const command = (usage: string, description: string) =>
    policy
      .command(usage)
      .description(description)
      .option("--server <NAME>", "the policy of this upstream server (default: that of Waybill's own tools)")
      .option("--name <NAME>", "a named policy, to bind grants to")
      .option("--json");

  command("check <file>", "find mistakes in a policy, without applying it").action(check);
  command("apply <file>", "put a policy in force")
    .option("--shadow", "run it beside the one in force, and only record what it would stop")
    .action(async (file: string, options) => {
      const [name, json] = [nameOf(options), { source: readUserFile(file), shadow: options.shadow }];
      await confirmAsPerson(`Apply ${file} as policy ${name}?`);
      const applied = await admin((api) => api.policies[":name"].$put, { param: { name }, json });
      show(options, applied, ({ version, warnings }) =>
        withWarnings(`${name}@${version} ${options.shadow ? "runs in shadow" : "is in force"}.`, warnings),
      );
    });
  command("show", "the policy in force, and what its draft would have stopped").action(async (options) =>
    show(options, await policyNamed(options), describe),
  );
  command("history", "a policy's versions").action(async (options) => {
    const { history, version } = await policyNamed(options);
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
  policy
    .command("log")
    .description("the newest decisions")
    .option("--decision <allowed|denied|held>")
    .option("--server <NAME>")
    .option("--tool <NAME>")
    .option("--grant <NAME>")
    .option("--limit <N>")
    .option("--json")
    .action(async ({ json, ...query }) => {
      const log = await admin((api) => api.decisions.$get, { query });
      const rows = log.decisions.map((row) => [
        ago(row.at),
        row.grant,
        row.tool,
        row.decision,
        row.policy,
        row.rule,
        row.durationMs,
        row.argumentNames,
      ]);
      show({ json }, log, () =>
        table(["WHEN", "GRANT", "TOOL", "DECISION", "POLICY", "RULE", "MS", "ARGUMENTS"], rows, "No such decisions."),
      );
    });
}

/** Characters that cannot be seen, or that reorder text, are written as escapes. */
const visible = (json: string) => json.replace(/\p{C}/gu, (char) => `\\u{${char.codePointAt(0)?.toString(16)}}`);

const describeApproval = (approval: PendingApproval) =>
  `${approval.id}  ${approval.grantName} wants ${oneLine(approval.tool)} on ${approval.server} (${ago(approval.createdAt)}, rule ${approval.rule})\n  ${visible(approval.arguments)}`;

function addApprovals(approvals: Command): void {
  const pending = () => admin((api) => api.approvals.$get);
  approvals
    .command("list", { isDefault: true })
    .option("--json")
    .action(async (options) =>
      show(
        options,
        await pending(),
        (found) => found.approvals.map(describeApproval).join("\n") || "No call is waiting.",
      ),
    );
  for (const verb of ["approve", "reject"]) {
    approvals
      .command(`${verb} <id>`)
      .option("--note <TEXT>", "passed to the agent with a rejection")
      .option("--json")
      .action(async (id: string, options) => {
        const approval = (await pending()).approvals.find((waiting) => waiting.id === id);
        if (!approval) throw new Problem("not_found", `${id} is not waiting. See \`waybill approvals\`.`);
        warn(describeApproval(approval));
        const json = { approve: verb === "approve", note: options.note };
        await confirmAsPerson(`Do you ${verb} this call?`);
        show(
          options,
          await admin((api) => api.approvals[":id"].$post, { param: { id }, json }),
          ({ status }) => `${id} is ${status}.`,
        );
      });
  }
}

export function addPolicy(program: Command): void {
  addPolicyCommands(program.command("policy").description("what agents may call"));
  addApprovals(program.command("approvals").description("calls that are held for a person"));
}
