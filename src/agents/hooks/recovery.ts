import { mkdirSync } from "node:fs";
import { briefError } from "../../import/error-text.ts";
import { toolOf } from "../../import/formats/hook-payload.ts";
import { request } from "../../local/client.ts";
import { findServer } from "../../local/discover.ts";
import { sha256 } from "../../platform/crypto.ts";
import { failureKindOf } from "../../protocol/calls/failure-kind.ts";
import { intentOf } from "../../protocol/calls/intent.ts";
import { describeWayOut } from "../../protocol/reports/findings.ts";
import type { Answer } from "../agent.ts";
import type { HookEvent } from "./event.ts";
import { sessionFile } from "./state.ts";

const TIMEOUT_MS = 1000;
/** A tool's name, with a shell's program and subcommand. Other sessions wrote these, so nothing longer is passed on. */
const TOOL_NAME = /^[\w./-]{1,80}(:[\w.+-]{1,30}( [\w:.-]{1,30}){0,2})?$/;

/** After a failed call: the recovery that has worked for its error, once a session. It quotes no error text. */
export async function adviseOn(event: HookEvent, error: string): Promise<Answer> {
  const { payload } = event;
  const { name, roles } = intentOf(String(toolOf(payload)), payload.tool_input);
  const json = { tool: name, error: briefError(error, failureKindOf("error", roles, error)) };
  const recovery = await findServer("agent", event.cwd)
    .then((target) => request({ ...target, timeoutMs: TIMEOUT_MS }, (api) => api.recovery.$post, { json }))
    // The logger reports a server that cannot be used.
    .then(
      ({ recovery }) => recovery,
      () => null,
    );
  if (!recovery?.steps.every((step) => TOOL_NAME.test(step))) return {};
  const mark = sessionFile(event, `advised-${sha256(json.tool + recovery.signature).slice(0, 16)}`);
  const isFirst = mkdirSync(mark, { recursive: true, mode: 0o700 }) !== undefined;
  return isFirst
    ? { context: `Waybill's log of earlier sessions: after this error, ${describeWayOut(recovery)}.` }
    : {};
}
