import { isDeepStrictEqual } from "node:util";
import { accessOf, behindWaybill, isBehindWaybill, type ServerEntry, serversIn } from "../../agents/servers/entries.ts";
import { type Change, editOf, planUndo, rewrite } from "../../agents/servers/undo.ts";
import { waybillCommand } from "../../agents/setup/index.ts";
import { readSettings } from "../../agents/setup/settings-file.ts";
import { admin } from "../../local/admin.ts";
import { serverForAgent } from "../../local/background.ts";
import { confirmWriting } from "../../local/discover.ts";
import { userPath } from "../../local/files.ts";
import { messageOf, Problem } from "../../platform/errors.ts";
import { maskSecrets } from "../../platform/secrets.ts";
import { parseUrl, plural } from "../../platform/text.ts";
import { STDIO } from "../../protocol/gateway.ts";
import { print, warn } from "../terminal.ts";
import { draftingSteps, signInTo } from "./added.ts";

/** `waybill server import`. */

interface Options {
  yes?: boolean;
  undo?: boolean;
}

type Planned = Change & { name: string; access: ReturnType<typeof accessOf>; isNew: boolean };

const originOf = (url: unknown) => parseUrl(String(url))?.origin ?? "its URL";

/** An entry in one line. Of a URL it shows only the origin, since the rest may hold a key. */
const lineOf = ({ command, args, url }: Change["before"]) =>
  command ? maskSecrets([command, args].flat().join(" ")) : originOf(url);

const describeChange = (from: "before" | "after", to: "before" | "after") => (change: Change) =>
  `${change.path.join(".")}\n  - ${lineOf(change[from])}\n  + ${lineOf(change[to])}`;

function leave({ path }: Pick<ServerEntry, "path">, reason: string): void {
  warn(`${path.at(-1)} stays as it is: ${reason.replace(/\.$/, "")}.`);
  process.exitCode = 1;
}

async function plan(servers: ServerEntry[]): Promise<Planned[]> {
  const known = new Set((await admin((api) => api.servers.$get)).servers.map(({ name }) => name));
  const planned: Planned[] = [];
  for (const server of servers) {
    const { name, path, entry } = server;
    try {
      const access = accessOf(server);
      const twin = planned.find((other) => other.name === name);
      const isStored = () => admin((api) => api.servers[":name"].match.$post, { param: { name }, json: access });
      const isTaken = twin ? !isDeepStrictEqual(twin.access, access) : known.has(name) && !(await isStored()).isSame;
      if (isTaken)
        throw new Problem("conflict", `another server is named ${name}, with another URL or headers; rename this one`);
      const after = behindWaybill(server, waybillCommand());
      planned.push({ name, path, before: entry, after, access, isNew: !twin && !known.has(name) });
    } catch (error) {
      leave(server, messageOf(error));
    }
  }
  return planned;
}

/** Adds a server, observed. One that Waybill cannot reach is taken back, so that its entry goes on working. */
async function add({ name, access }: Planned): Promise<void> {
  const added = await admin((api) => api.servers.$post, { json: { name, ...access, observe: true } });
  if (added.warning && added.toolCount === null) {
    await admin((api) => api.servers[":name"].$delete, { param: { name } });
    throw new Problem("unavailable", added.warning);
  }
  if (added.warning) warn(`Warning: ${added.warning}`);
  await signInTo(added);
}

async function undoImport(file: string, options: Options): Promise<void> {
  const { restored, edited, undo } = planUndo(file);
  for (const change of edited) leave(change, `it has been edited since. It was: ${lineOf(change.before)}`);
  if (restored.length === 0) return;
  print(restored.map(describeChange("after", "before")).join("\n"));
  await confirmWriting(options);
  undo();
  print(`Put ${plural(restored.length, "server")} back. Restart the agent. Waybill keeps their policies and logs.`);
}

export async function importServers(given: string, options: Options): Promise<void> {
  const file = userPath(given);
  const found = serversIn(readSettings(file));
  if (options.undo) return undoImport(file, options);
  if (found.length === 0) throw new Problem("invalid", `${given} has no servers under mcpServers or mcp_servers.`);
  const { url } = await serverForAgent(userPath());
  const planned = await plan(found.filter((server) => !isBehindWaybill(server, url)));
  if (!editOf(file, planned, "after"))
    return print(process.exitCode ? "Nothing was changed." : "Every server is behind Waybill already.");
  print(planned.map(describeChange("before", "after")).join("\n"));
  const reused = planned.filter(({ isNew }) => !isNew).map(({ name }) => name);
  if (reused.length > 0)
    print(`Waybill has these already, and keeps their settings and policies: ${reused.join(", ")}.`);
  if (planned.some(({ isNew, access }) => isNew && access.url !== STDIO))
    print(`The HTTP servers' URLs and headers go to ${url}, which keeps them encrypted.`);
  await confirmWriting(options);

  const failed = new Set<string>();
  for (const change of planned.filter(({ isNew }) => isNew))
    await add(change).catch((error) => {
      failed.add(change.name);
      leave(change, messageOf(error));
    });
  const done = planned.filter(({ name }) => !failed.has(name));
  if (done.length === 0) return print("Nothing was changed.");
  rewrite(
    file,
    done.map(({ path, before, after }) => ({ path, before, after })),
  );
  print(
    `Put ${plural(done.length, "server")} behind Waybill. Restart the agent. To undo: waybill server import ${given} --undo`,
  );
  const fresh = done.find(({ isNew }) => isNew);
  if (fresh)
    print(
      `A new server is observed: every call passes and is logged. Later, draft each one's policy from its calls:\n${draftingSteps(fresh.name)}`,
    );
}
