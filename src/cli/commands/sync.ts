import { createReadStream, createWriteStream, renameSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { pipeline } from "node:stream/promises";
import type { Command } from "commander";
import { admin } from "../../local/admin.ts";
import { request } from "../../local/client.ts";
import { confirmAsPerson, findServer, serverUrl } from "../../local/discover.ts";
import { readJson, userPath, writeJson } from "../../local/files.ts";
import { stateHome } from "../../local/home.ts";
import type { Target } from "../../local/http.ts";
import { publicKeys } from "../../local/provision.ts";
import { messageOf, Problem, parse } from "../../platform/errors.ts";
import { plural } from "../../platform/text.ts";
import { EXPORT_FORMAT, Header, type SyncCursor, SyncRecord } from "../../protocol/sync.ts";
import { pagesOf, Sender } from "../sync/transfer.ts";
import { show, warn } from "../terminal.ts";

const START: SyncCursor = { changes: 0, calls: 0 };
const whoami = (target: Target) => request(target, (api) => api.whoami.$get);

function conclude(options: { json?: boolean }, verb: string, { sent, refused }: Sender): void {
  const counts = Object.entries(sent).flatMap(([type, count]) => (count > 0 ? `${type} ${count}` : []));
  const lines = [
    counts.length ? `${verb}: ${counts.join(", ")}.` : "Nothing is new.",
    ...refused.map(({ type, id, reason }) => `REFUSED ${type} ${id}: ${reason}`),
  ];
  show(options, { sent, refused }, () => lines.join("\n"));
  process.exitCode = refused.length ? 1 : 0;
}

async function sync(options: { to: string; token?: string; json?: boolean }): Promise<void> {
  const token = options.token ?? process.env.WAYBILL_SYNC_TOKEN;
  if (!token) throw new Problem("invalid", "Give a token of the receiving server, as WAYBILL_SYNC_TOKEN or --token.");
  const [source, target] = [await findServer("admin"), { url: serverUrl(options.to), token }];
  // The cursor's file is named by both grant ids, which are random and so identify the workspaces at any address.
  const cursorFile = join(stateHome(), "sync", `${(await whoami(source)).id}-${(await whoami(target)).id}.json`);
  let saved = readJson<SyncCursor>(cursorFile) ?? START;
  const sender = new Sender(target);
  for await (const { records, cursor } of pagesOf(source, saved)) {
    // The receiver writes its own reports, over everybody's calls.
    for await (const record of records) if (record.type !== "report") await sender.add(record);
    await sender.flush();
    // What was refused is offered again next time, when its key may have been enrolled.
    saved = sender.refused.length ? { ...cursor, changes: saved.changes } : cursor;
    writeJson(cursorFile, saved);
  }
  conclude(options, "Sent", sender);
}

async function exportAll(file: string | undefined): Promise<void> {
  const source = await findServer("admin");
  let count = 0;
  async function* lines() {
    const header = {
      format: EXPORT_FORMAT,
      workspace: (await whoami(source)).workspace,
      exportedAt: Date.now(),
      publicKeys: await publicKeys(source, { withEnrolled: true }),
    };
    yield `${JSON.stringify(header)}\n`;
    for await (const { records } of pagesOf(source, START)) {
      for await (const record of records) {
        count++;
        yield `${JSON.stringify(record)}\n`;
      }
    }
    yield `${JSON.stringify({ type: "end", id: "", data: count })}\n`;
  }
  // Write to a temporary file first, so that a backup is replaced only by a complete one.
  const unfinished = file && `${userPath(file)}.partial`;
  await pipeline(lines, unfinished ? createWriteStream(unfinished, { mode: 0o600 }) : process.stdout);
  if (unfinished) renameSync(unfinished, userPath(file));
  warn(`Exported ${plural(count, "record")}.`);
}

async function restore(file: string, options: { json?: boolean }): Promise<void> {
  const sender = new Sender(await findServer("admin"));
  let [number, records, started, promised] = [0, 0, false, null as unknown];
  try {
    for await (const line of createInterface({
      input: createReadStream(userPath(file)),
      crlfDelay: Number.POSITIVE_INFINITY,
    })) {
      number++;
      if (line.trim() === "") continue;
      let value: unknown = null;
      try {
        value = JSON.parse(line.trim());
      } catch {
        // Invalid JSON is refused below, with its line number.
      }
      if (!started) {
        const header = parse(Header, value, `first line of ${file}; is it from \`waybill export\`?`);
        await confirmAsPerson(`Restore ${file}, and trust the keys in it?`);
        await admin((api) => api["enrolled-keys"].$post, { json: { publicKeys: header.publicKeys } });
        started = true;
        continue;
      }
      const { data: record } = SyncRecord.safeParse(value);
      if (record?.type === "end") promised = record.data;
      else if (record) await sender.add(record).then(() => records++);
      else sender.refused.push({ type: "line", id: String(number), reason: "It is not a whole record." });
    }
  } catch (error) {
    throw error instanceof Problem ? error : new Problem("invalid", `${file} cannot be read: ${messageOf(error)}`);
  }
  await sender.flush();
  if (promised !== records)
    sender.refused.push({
      type: "file",
      id: file,
      reason: `It is cut off or has lost lines: ${records} records were read.`,
    });
  conclude(options, "Restored", sender);
}

export function addSync(program: Command): void {
  program
    .command("sync")
    .description("send what is new to another instance")
    .requiredOption("--to <URL>")
    .option("--token <TOKEN>", "a token of that instance (default: WAYBILL_SYNC_TOKEN)")
    .option("--json")
    .action(sync);
  program
    .command("export [file]")
    .description("write the workspace's records, by default to standard output")
    .action(exportAll);
  program.command("restore <file>").description("read an export into the workspace").option("--json").action(restore);
}
