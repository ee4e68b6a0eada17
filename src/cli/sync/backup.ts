import { createReadStream, createWriteStream, renameSync } from "node:fs";
import { createInterface } from "node:readline";
import { pipeline } from "node:stream/promises";
import { request } from "../../local/client.ts";
import { confirmAsPerson, findServer } from "../../local/discover.ts";
import { userPath } from "../../local/files.ts";
import type { Target } from "../../local/http.ts";
import { knownInstances, readCredentials } from "../../local/instance.ts";
import { publicKeys, saveTrustedKeys } from "../../local/provision.ts";
import { messageOf, Problem, parse } from "../../platform/errors.ts";
import { jsonIn } from "../../platform/loose-json.ts";
import { plural } from "../../platform/text.ts";
import {
  type BackupType,
  EXPORT_FORMAT,
  Header,
  HISTORY_TYPES,
  SETTING_TYPES,
  SyncRecord,
  secretIdOf,
} from "../../protocol/sync.ts";
import { mineAll } from "../mining.ts";
import { warn } from "../terminal.ts";
import { conclude, pagesOf, Sender } from "./transfer.ts";

/** `waybill export` and `waybill restore`. */

const KEEP_THE_SECRET =
  "Its keys, servers and webhooks can be restored only with this instance's secret, so keep a copy of that apart from it.";

async function* backupRecords(source: Target, types: readonly BackupType[]): AsyncIterable<SyncRecord> {
  for (const type of types) {
    for (let after: number | null = 0; after !== null; ) {
      const query: { type: string; after: string } = { type, after: `${after}` };
      const page = await request(source, (api) => api.backup.$get, { query });
      yield* page.records;
      after = page.after;
    }
  }
}

async function* recordsOf(source: Target, { all }: { all?: boolean }): AsyncIterable<SyncRecord> {
  if (all) yield* backupRecords(source, SETTING_TYPES);
  for await (const { records } of pagesOf(source, { changes: 0, calls: 0 })) yield* records;
  if (!all) return;
  await mineAll(source);
  yield* backupRecords(source, HISTORY_TYPES);
}

/** The id of a server's secret. Any page of its backup has it. */
const secretIdAt = async (server: Target) =>
  (await request(server, (api) => api.backup.$get, { query: { type: "signing_key", after: "0" } })).secretId;

export async function exportRecords(file: string | undefined, options: { all?: boolean }): Promise<void> {
  const source = await findServer("admin");
  const header = {
    format: EXPORT_FORMAT,
    workspace: (await request(source, (api) => api.whoami.$get)).workspace,
    exportedAt: Date.now(),
    publicKeys: await publicKeys(source, { withEnrolled: true }),
    secretId: options.all ? await secretIdAt(source) : undefined,
  };
  let count = 0;
  async function* lines() {
    yield `${JSON.stringify(header)}\n`;
    for await (const record of recordsOf(source, options)) {
      count++;
      yield `${JSON.stringify(record)}\n`;
    }
    yield `${JSON.stringify({ type: "end", id: "", data: count })}\n`;
  }
  // Write to a temporary file first, so that a backup is replaced only by a complete one.
  const unfinished = file && `${userPath(file)}.partial`;
  await pipeline(lines, unfinished ? createWriteStream(unfinished, { mode: 0o600 }) : process.stdout);
  if (unfinished) renameSync(unfinished, userPath(file));
  warn(
    `Exported ${plural(count, "record")}${options.all ? ` of workspace ${header.workspace}. ${KEEP_THE_SECRET}` : "."}`,
  );
}

/** The secret under which a backup's own are encrypted, if it is not the target's: as given, or a local instance's. */
async function secretFor(target: Target, secretId: string | undefined): Promise<string | undefined> {
  if (!secretId || secretId === (await secretIdAt(target))) return undefined;
  const given = process.env.WAYBILL_BACKUP_SECRET?.trim();
  if (given && secretIdOf(given) !== secretId)
    throw new Problem("invalid", "WAYBILL_BACKUP_SECRET is not the secret of the instance that made this backup.");
  const local = knownInstances().flatMap(({ data }) => readCredentials(data)?.secret ?? []);
  return given || local.find((secret) => secretIdOf(secret) === secretId);
}

async function beginRestore(target: Target, file: string, firstLine: unknown): Promise<Sender> {
  const header = parse(Header, firstLine, `first line of ${file}; is it from \`waybill export\`?`);
  const backupSecret = await secretFor(target, header.secretId);
  await confirmAsPerson(`Restore ${file}, and trust the ${header.secretId ? "tokens and " : ""}keys in it?`);
  await request(target, (api) => api["enrolled-keys"].$post, { json: { publicKeys: header.publicKeys } });
  return new Sender(target, { isRestore: true, backupSecret });
}

export async function restore(file: string, options: { json?: boolean }): Promise<void> {
  const target = await findServer("admin");
  let sender: Sender | undefined;
  let [number, records, isMined, promised] = [0, 0, false, null as unknown];
  try {
    for await (const line of createInterface({ input: createReadStream(userPath(file)), crlfDelay: Infinity })) {
      number++;
      if (line.trim() === "") continue;
      const value = jsonIn(line.trim());
      if (!sender) {
        sender = await beginRestore(target, file, value);
        continue;
      }
      const { data: record } = SyncRecord.safeParse(value);
      // A stored count is compared with what the restored calls give.
      if (record?.type === "count" && !isMined) {
        await sender.flush();
        await mineAll(target);
        isMined = true;
      }
      if (record?.type === "end") promised = record.data;
      else if (record) await sender.add(record).then(() => records++);
      else sender.refused.push({ type: "line", id: String(number), reason: "It is not a whole record." });
    }
  } catch (error) {
    throw error instanceof Problem ? error : new Problem("invalid", `${file} cannot be read: ${messageOf(error)}`);
  }
  sender ??= new Sender(target);
  await sender.flush();
  if (sender.sent.signing_key) await saveTrustedKeys(target);
  if (promised !== records) {
    const reason = `It is cut off or has lost lines: ${records} records were read.`;
    sender.refused.push({ type: "file", id: file, reason });
  }
  conclude(options, "Restored", sender);
}
