import { sep } from "node:path";
import { createInterface } from "node:readline/promises";
import { Problem } from "../platform/errors.ts";
import { parseUrl } from "../platform/text.ts";
import { askBeacon } from "./beacon.ts";
import { userPath } from "./files.ts";
import { olderServer, type Target } from "./http.ts";
import { type Instance, knownInstances, readCredentials } from "./instance.ts";
import type { RetryOptions } from "./retry.ts";

/** Reduces a URL to its origin, since people often give the MCP URL, which has a path. */
export function serverUrl(given: string): string {
  if (!/^https?:\/\//i.test(given) || !parseUrl(given)) {
    throw new Problem("invalid", `"${given}" is not a URL. It should look like https://waybill.example.workers.dev.`);
  }
  return new URL(given).origin;
}

/** The running local instance that serves this folder, else the newest. */
export async function runningInstance(dir = userPath()): Promise<Instance | undefined> {
  const running: Instance[] = [];
  for (const instance of knownInstances()) if (await askBeacon(instance.data)) running.push(instance);
  const { WAYBILL_URL } = process.env;
  if (WAYBILL_URL)
    return running.find(({ url }) => url === serverUrl(WAYBILL_URL).replace("//localhost", "//127.0.0.1"));
  return running.find(({ repo }) => repo && (dir + sep).startsWith(repo + sep)) ?? running[0];
}

/** Finds the server: WAYBILL_URL and WAYBILL_TOKEN if set, else the local instance with its token of this kind. */
export async function findServer(kind: "agent" | "runner" | "admin", dir?: string): Promise<Target> {
  const { WAYBILL_URL, WAYBILL_TOKEN } = process.env;
  if (WAYBILL_URL && WAYBILL_TOKEN) return { url: serverUrl(WAYBILL_URL), token: WAYBILL_TOKEN.trim() };
  const instance = await runningInstance(dir);
  const token = instance && (WAYBILL_TOKEN?.trim() || readCredentials(instance.data)?.[`${kind}Token`]);
  if (instance && token) return { url: instance.url, token };
  throw new Problem(
    "unavailable",
    WAYBILL_URL
      ? `WAYBILL_URL is set, so set WAYBILL_TOKEN too, to a token of kind ${kind}.`
      : "No local Waybill is running. Start one with `waybill up` or `waybill check`, or set WAYBILL_URL and WAYBILL_TOKEN.",
  );
}

/**
 * Finds the server for a dedicated runner: the running local instance, or WAYBILL_URL with a runner's token in
 * WAYBILL_RUNNER_TOKEN or WAYBILL_TOKEN. Null if there is none.
 */
export async function findServerAsRunner(dir: string): Promise<Target | null> {
  const { WAYBILL_URL, WAYBILL_TOKEN = "", WAYBILL_RUNNER_TOKEN = "" } = process.env;
  const given = WAYBILL_RUNNER_TOKEN.trim() || (WAYBILL_TOKEN.trim().startsWith("wb_runner_") && WAYBILL_TOKEN.trim());
  if (WAYBILL_URL && given) return { url: serverUrl(WAYBILL_URL), token: given };
  const instance = await runningInstance(dir);
  if (instance && !instance.protocol) throw olderServer();
  const token = instance && readCredentials(instance.data)?.runnerToken;
  return instance && token ? { url: instance.url, token } : null;
}

/**
 * Asks for a yes at a terminal before an action that only a person may take, unless WAYBILL_TOKEN is set. An agent with
 * a shell can find the local server's token as easily as its user can.
 */
export async function confirmAsPerson(question: string): Promise<void> {
  if (process.env.WAYBILL_TOKEN) return;
  if (!process.stdin.isTTY) {
    throw new Problem(
      "forbidden",
      "A person has to do this: run it in a terminal, or set WAYBILL_TOKEN to an admin token.",
    );
  }
  await askYesOrNo(question);
}

/** Asks before a file of the user's is changed, unless --yes was given. */
export async function confirmWriting({ yes }: { yes?: boolean }): Promise<void> {
  if (yes) return;
  if (!process.stdin.isTTY) throw new Problem("invalid", "Nothing was written. Run this again with --yes.");
  await askYesOrNo("Go on?");
}

/** Asks at the terminal, and throws unless the answer is yes. */
export async function askYesOrNo(question: string): Promise<void> {
  const terminal = createInterface({ input: process.stdin, output: process.stderr });
  const reply = await terminal.question(`${question} [y/N] `).finally(() => terminal.close());
  if (!/^y(es)?$/i.test(reply.trim())) throw new Problem("forbidden", "Nothing was changed.");
}

/** Connects to the MCP tools. Commands that start work use the agent's token, so the CLI cannot bypass its policy. */
export async function toolsAs(kind: "agent" | "admin", retry?: RetryOptions) {
  const [{ connectTools }, target] = await Promise.all([import("./mcp.ts"), findServer(kind)]);
  return connectTools(target, retry);
}
