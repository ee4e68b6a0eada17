import { json } from "node:stream/consumers";
import { findServer } from "../local/discover.ts";
import { fields, word } from "../platform/loose-json.ts";

/** How long a hook may take, from the start of its process. */
const DEADLINE_MS = 2000;
/** The least time allowed for the request, however slowly the process started. */
const LEAST_MS = 500;

async function logCall(): Promise<void> {
  const payload = fields(await json(process.stdin));
  if (!payload.tool_name) return;
  const target = await findServer("agent", word(payload.cwd));
  const [{ hookFormat }, { outgoing }, { Uploader }] = await Promise.all([
    import("../import/formats/claude-hooks.ts"),
    import("../import/outgoing.ts"),
    import("../import/uploader.ts"),
  ]);
  const uploader = new Uploader(target, { forMs: 0 });
  hookFormat(outgoing(uploader), Math.round(Date.now() - process.uptime() * 1000)).read(payload);
  await uploader.finish();
}

/** Logs the hook payload from stdin. The agent waits for this and reads its output, so every failure is silent. */
export async function runHook(): Promise<void> {
  setTimeout(() => process.exit(0), Math.max(LEAST_MS, DEADLINE_MS - process.uptime() * 1000));
  await logCall().catch(() => {});
  process.exit(0);
}
