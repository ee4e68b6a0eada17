import { spawn } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { endingOf } from "../../import/formats/hook-payload.ts";
import { packageFile, stateHome } from "../../local/home.ts";
import { messageOf } from "../../platform/errors.ts";
import { fields, jsonIn } from "../../platform/loose-json.ts";
import type { AgentName } from "../../protocol/config.ts";
import type { Answer } from "../agent.ts";
import { formatAsClaude, IF_SET_UP, STOP_WAIT_SECONDS } from "../entries.ts";
import { AGENTS } from "../index.ts";
import { isSetUp } from "../registry.ts";
import { eventOf, type HookEvent } from "./event.ts";
import { pendingFile, recordHealth } from "./state.ts";
import { recordWrites } from "./writes.ts";

/** `waybill hook`. The agent waits for it at every tool call, so what only some events need is loaded only for those. */

/** Output that may be a failure's, where the agent does not say. */
const COMPLAINT = /error|fail|cannot|not found|no such|denied|fatal/i;

/** Gives an event to a process of its own, which talks to the server after the agent has gone on. */
function logLater(event: HookEvent): Promise<void> | undefined {
  if (!process.env.WAYBILL_URL && !existsSync(join(stateHome(), "instances"))) return undefined;
  const child = spawn(process.execPath, [packageFile("dist/cli/logger.js")], {
    cwd: "/",
    detached: true,
    stdio: ["pipe", "ignore", "ignore"],
  });
  const order = JSON.stringify({ event, endedAt: Math.round(performance.timeOrigin) });
  return new Promise((resolve) => {
    child.on("error", () => resolve()).stdin.on("error", () => resolve());
    child.stdin.write(order, () => resolve());
  });
}

async function onCall(event: HookEvent): Promise<Answer> {
  recordWrites(event);
  await logLater(event);
  const ending = endingOf(event.payload);
  if (ending.status !== "error" && !(ending.status === "unknown" && COMPLAINT.test(ending.text))) return {};
  return (await import("./recovery.ts")).adviseOn(event, ending.text);
}

async function answerTo(event: HookEvent, waitSeconds: number): Promise<Answer> {
  if (event.kind === "call") return onCall(event);
  if (event.kind === "before") return (await import("./before.ts")).onBeforeCall(event);
  if (event.kind === "end") return (await logLater(event)) ?? {};
  // The agent of an autonomous run is checked by that run.
  if (process.env.WAYBILL_ACCOUNT) return {};
  if (event.kind === "start") return (await import("./start.ts")).onStart(event);
  if (event.kind === "prompt") return (await import("./turn.ts")).onPrompt(event);
  return (await import("./stop.ts")).onStop(event, waitSeconds);
}

/** Adds the verdict of a check that outlasted its stop, if it has ended and the agent can be told now. */
async function withLateVerdict(event: HookEvent, answer: Answer): Promise<Answer> {
  const { takesContext } = AGENTS[event.sender === "copilot" ? "claude" : event.sender];
  if (!takesContext.includes(event.kind) || !existsSync(pendingFile(event))) return answer;
  const late = (await import("./late.ts")).takeLateVerdict(event);
  return late ? { notice: late.notice, context: [late.context, answer.context].filter(Boolean).join("\n") } : answer;
}

function format({ sender, name }: HookEvent, answer: Answer, installedFor: AgentName | undefined): object {
  if (sender === "copilot" && answer.deny) return { permissionDecision: "deny", permissionDecisionReason: answer.deny };
  if (sender === "copilot")
    return { ...formatAsClaude({ block: answer.block }, name), additionalContext: answer.context };
  // Cursor reads a denial in its own form and in Claude Code's.
  return AGENTS[installedFor ?? sender].format(answer, name);
}

async function serve(args: string[]): Promise<void> {
  const optionOf = (flag: string) => (args.includes(flag) ? args[args.indexOf(flag) + 1] : undefined);
  const installedFor = Object.values(AGENTS).find(({ name }) => name === optionOf("--agent"))?.name;
  const event = eventOf(fields(jsonIn(new TextDecoder().decode(readFileSync(0)))), installedFor);
  if (!event || (installedFor && args.includes(IF_SET_UP) && !isSetUp(installedFor, event.cwd))) return;
  // Cursor runs both its own hooks and Claude Code's.
  if (event.sender === "cursor" && installedFor === "claude" && isSetUp("cursor", event.cwd)) return;

  const recordsItself = ["before", "call", "end"].includes(event.kind);
  const answer = await answerTo(event, Number(optionOf("--wait")) || STOP_WAIT_SECONDS).then(
    (answer) => {
      if (!recordsItself) recordHealth(event, null);
      return withLateVerdict(event, answer);
    },
    (error): Answer => {
      recordHealth(event, messageOf(error));
      const notice = `Waybill could not check this work: ${messageOf(error).split("\n")[0]} See \`waybill doctor\`.`;
      return event.kind === "stop" ? { notice } : {};
    },
  );
  const output = JSON.stringify(format(event, answer, installedFor));
  if (output !== "{}") await new Promise((resolve) => process.stdout.write(`${output}\n`, resolve));
}

/** Answers the payload on standard input. It exits with 0 whatever happens: a fault of Waybill's own blocks nothing. */
export async function runHook(args: string[]): Promise<void> {
  await serve(args).catch(() => {});
  process.exit(0);
}
