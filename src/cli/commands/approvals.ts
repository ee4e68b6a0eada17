import type { Command } from "commander";
import { admin } from "../../local/admin.ts";
import type { Api, Reply } from "../../local/client.ts";
import { confirmAsPerson } from "../../local/discover.ts";
import { oneLine, plural } from "../../platform/text.ts";
import { readableArguments } from "../../protocol/policy/arguments.ts";
import { ago, show, warn } from "../terminal.ts";

type HeldCall = Reply<Api["approvals"][":id"]["$get"]>;

const describe = ({ id, grantName, tool, server, createdAt, rule, arguments: json }: HeldCall) =>
  [
    `${id}  ${grantName} wants ${oneLine(tool)} on ${server} (${ago(createdAt)}, rule ${rule})`,
    ...readableArguments(json).map(([name, value]) => `  ${name}: ${value.replaceAll("\n", "\n    | ")}`),
  ].join("\n");

async function allWaiting(offset = 0): Promise<HeldCall[]> {
  const { approvals, nextOffset } = await admin((api) => api.approvals.$get, { query: { offset: String(offset) } });
  return nextOffset ? [...approvals, ...(await allWaiting(nextOffset))] : approvals;
}

export function addApprovals(approvals: Command): void {
  approvals
    .command("list", { isDefault: true })
    .option("--json")
    .action(async (options) => {
      const waiting = await allWaiting();
      show(options, { approvals: waiting, total: waiting.length }, ({ total }) =>
        total ? [...waiting.map(describe), `${plural(total, "call")} waiting.`].join("\n") : "No call is waiting.",
      );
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
