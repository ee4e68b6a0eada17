import type { Command } from "commander";
import { admin } from "../../local/admin.ts";
import type { Api, Reply } from "../../local/client.ts";
import { confirmAsPerson } from "../../local/discover.ts";
import { duration, oneLine, plural } from "../../platform/text.ts";
import { ago, print, show, warn } from "../terminal.ts";

type HeldCall = Reply<Api["approvals"][":id"]["$get"]>;

const describe = ({ id, grantName, tool, server, createdAt, rule, readable }: HeldCall) =>
  [
    `${id}  ${grantName} wants ${oneLine(tool)} on ${server} (${ago(createdAt)}, rule ${rule})`,
    ...readable.map(({ name, value }) => `  ${name}: ${value.replaceAll("\n", "\n    | ")}`),
  ].join("\n");

const describeAllowance = ({ id, grantName, tool, server, answeredBy, expiresAt }: HeldCall) =>
  `${id}  ${answeredBy} lets ${grantName} call ${oneLine(tool)} on ${server} for another ${duration(expiresAt - Date.now())}`;

async function allWaiting(offset = 0): Promise<Reply<Api["approvals"]["$get"]>> {
  const page = await admin((api) => api.approvals.$get, { query: { offset: String(offset) } });
  const rest = page.nextOffset ? await allWaiting(page.nextOffset) : null;
  return rest ? { ...rest, approvals: [...page.approvals, ...rest.approvals] } : page;
}

export function addApprovals(approvals: Command): void {
  approvals
    .command("list", { isDefault: true })
    .option("--json")
    .action(async (options) =>
      show(options, await allWaiting(), ({ approvals, total, allowances }) =>
        [
          ...approvals.map(describe),
          total ? `${plural(total, "call")} waiting.` : "No call is waiting.",
          ...allowances.map(describeAllowance),
        ].join("\n"),
      ),
    );
  approvals
    .command("end <id>")
    .description("end an allowance before its hour is over")
    .action(async (id: string) => {
      await admin((api) => api.approvals[":id"].$delete, { param: { id } });
      print(`${id} has ended.`);
    });
  for (const verb of ["approve", "reject"]) {
    const command = approvals.command(`${verb} <id>`).option("--note <TEXT>", "passed to the agent");
    if (verb === "approve") command.option("--hour", "let this grant call this tool for an hour, with any arguments");
    command.option("--json").action(async (id: string, options) => {
      const param = { id };
      const call = await admin((api) => api.approvals[":id"].$get, { param });
      warn(describe(call));
      // The server says who has answered one that no longer waits.
      if (call.status === "pending")
        await confirmAsPerson(`Do you ${verb} this call${options.hour ? ", and its like for an hour" : ""}?`);
      const json = { approve: verb === "approve", forAnHour: options.hour, note: options.note };
      const answered = await admin((api) => api.approvals[":id"].$post, { param, json });
      show(
        options,
        answered,
        ({ status }) => `${id} is ${status}${options.hour ? ", and its tool is allowed for an hour" : ""}.`,
      );
    });
  }
}
