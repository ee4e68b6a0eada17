import { join } from "node:path";
import { request } from "../../local/client.ts";
import { findServer, serverUrl } from "../../local/discover.ts";
import { readJson, writeJson } from "../../local/files.ts";
import { stateHome } from "../../local/home.ts";
import type { Target } from "../../local/http.ts";
import { olderServer } from "../../local/http.ts";
import { withRetries } from "../../local/retry.ts";
import { Problem } from "../../platform/errors.ts";
import { fields } from "../../platform/loose-json.ts";
import type { RecordName, SyncCursor, SyncRecord } from "../../protocol/sync.ts";
import { conclude, pagesOf, recordsNamed, Sender } from "./transfer.ts";

/** `waybill sync`: a laptop's records go up to a team's instance, and the team's learnings come down. */

/** How far a pair of instances has got. Release 0.1.0 stored only the cursor. */
interface Progress extends SyncCursor {
  /** The records to offer again, since the cause of their refusal may have been mended. */
  refused?: RecordName[];
  /** The place in the team's list of changes up to which its learnings are here. */
  learnings?: number;
}

type Save = (change: Partial<Progress>) => void;

const whoami = (target: Target) => request(target, (api) => api.whoami.$get);

/** Each name once. Output is sent with its run. */
function distinct(names: RecordName[]): RecordName[] {
  const whole = names.map(({ type, id }) => ({ type: type === "output" ? "run" : type, id }));
  return [...new Map(whole.map((name) => [`${name.type} ${name.id}`, name])).values()];
}

async function sendUp(source: Target, sender: Sender, author: string, from: Progress, save: Save): Promise<void> {
  async function send(records: AsyncIterable<SyncRecord>): Promise<void> {
    for await (const record of records) {
      const data = fields(record.data);
      // The receiver writes its own reports, over everybody's calls.
      if (record.type === "report" || (record.type === "learning" && data.pulled)) continue;
      await sender.add(record.type === "learning" ? { ...record, data: { ...data, author } } : record);
    }
    await sender.flush();
  }
  const refused = () => distinct([...(from.refused ?? []), ...sender.refused]);
  for await (const { records, cursor } of pagesOf(source, from)) {
    await send(records);
    save({ ...cursor, refused: refused() });
  }
  // That includes what was refused just now, which may have come before the run that it rests on.
  const again = refused();
  sender.refused.length = 0;
  await send(recordsNamed(source, again));
  save({ refused: distinct(sender.refused) });
}

/** Brings the team's learnings down, and counts those that others wrote. */
async function bringDown(team: Target, laptop: Target, author: string, from: Progress, save: Save): Promise<number> {
  let count = 0;
  for (let [after, more] = [from.learnings ?? 0, true]; more; ) {
    const page = await request(team, (api) => api.learnings.$get, { query: { after: `${after}` } });
    await withRetries(() => request(laptop, (api) => api.learnings.$post, { json: page }));
    count += page.learnings.filter((learning) => learning.author !== author).length;
    ({ after, more } = page);
    save({ learnings: after });
  }
  return count;
}

export async function sync(options: { to: string; token?: string; json?: boolean }): Promise<void> {
  const token = (options.token ?? process.env.WAYBILL_SYNC_TOKEN)?.trim();
  if (!token) throw new Problem("invalid", "Give a token of the receiving server, as WAYBILL_SYNC_TOKEN or --token.");
  const [source, target] = [await findServer("admin"), { url: serverUrl(options.to), token }];
  const [here, there] = [await whoami(source), await whoami(target)];
  // The file is named by both grant ids, which are random and so identify the workspaces at any address.
  const file = join(stateHome(), "sync", `${here.id}-${there.id}.json`);
  const from = readJson<Progress>(file) ?? { changes: 0, calls: 0 };
  const progress = { ...from };
  const save: Save = (change) => writeJson(file, Object.assign(progress, change));
  const sender = new Sender(target);
  await sendUp(source, sender, there.name, from, save);
  const learnings = await bringDown(target, source, there.name, from, save).catch((error) => {
    if (!(error instanceof Problem && ["forbidden", "not_found"].includes(error.code))) throw error;
    const reason = error.code === "forbidden" ? error.message : olderServer().message;
    sender.leftOut.push({ type: "learnings", id: "of the team", reason });
    return 0;
  });
  const received = { fields: { received: { learning: learnings } }, line: `Received: learning ${learnings}.` };
  conclude(options, "Sent", sender, learnings > 0 ? received : {});
}
