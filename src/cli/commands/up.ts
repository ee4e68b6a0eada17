import { setTimeout as sleep } from "node:timers/promises";
import { type Command, InvalidArgumentError, Option } from "commander";
import { connectionHelp } from "../../agents/connect.ts";
import { stopBackgroundInstance, stopInstance } from "../../local/background.ts";
import { runningInstance } from "../../local/discover.ts";
import { userPath } from "../../local/files.ts";
import { forward } from "../../local/forward.ts";
import { defaultData, openData } from "../../local/instance.ts";
import { localBindings, provision } from "../../local/provision.ts";
import { superviseRunner } from "../../local/supervised-runner.ts";
import { messageOf, Problem } from "../../platform/errors.ts";
import { parseUrl } from "../../platform/text.ts";
import { repositoryRoot } from "../../runner/git/git.ts";
import { print, warn, wholeNumber } from "../terminal.ts";

interface Options {
  port: number;
  host: string;
  publicUrl?: string;
  data?: string;
  repo?: string;
  runner: boolean;
  allowAny?: boolean;
  json?: boolean;
  background?: boolean;
}

const NEXT_STEPS = `Ctrl-C stops it. Next, in another terminal:
  waybill dashboard   prints a link that signs you in
  waybill setup       has your coding agents' work in a repository checked whenever they stop
  waybill check       gives a verdict on the work in a folder now

To connect a client by URL instead:`;

const AS_A_SERVICE = `Next, as the same user on this machine:
  waybill dashboard                       prints a link that signs you in
  waybill grant create NAME --kind admin  makes a token for use from elsewhere`;

const LOOPBACK = "127.0.0.1";

/** How long shutdown waits, so that the Worker can log the calls it has just answered. */
const CALL_LOG_MS = 600;

function port(text: string): number {
  if (wholeNumber(text) > 65_535) throw new InvalidArgumentError("It must be at most 65535.");
  return Number(text);
}

function httpsOrigin(text: string): string {
  const url = parseUrl(text);
  if (url?.protocol !== "https:" || url.href !== `${url.origin}/`)
    throw new InvalidArgumentError("It must be an HTTPS address with no path, such as https://waybill.example.com.");
  return url.origin;
}

async function findRepository({ runner, repo }: Options): Promise<string | null> {
  if (!runner) return null;
  if (repo) return repositoryRoot(userPath(repo));
  return repositoryRoot(userPath()).catch(() => {
    warn("This folder is not in a git repository, so no runner was started. Run `waybill runner` in one.");
    return null;
  });
}

async function up(options: Options): Promise<void> {
  const { background, host, publicUrl } = options;
  const isLoopback = host === LOOPBACK || host === "localhost";
  if (!isLoopback && !publicUrl)
    throw new Problem("invalid", "--host needs --public-url, the HTTPS address at which your proxy serves Waybill.");
  const repo = await findRepository(options);
  const { data, credentials } = openData(options.data ? userPath(options.data) : defaultData());
  if (!options.background) await stopBackgroundInstance(data);
  const { holdFolder } = await import("../../local/lock.ts");
  if (!(await holdFolder(data))) {
    throw new Problem(
      "conflict",
      `Waybill is already running on ${data}. To add this repository to it, run \`waybill runner\`.`,
    );
  }
  const { startWorker, PortInUse } = await import("../../local/workerd.ts");
  const startOn = (port: number) => startWorker(data, port, localBindings(credentials, publicUrl));
  const worker = await startOn(isLoopback ? options.port : 0).catch((error) =>
    background && error instanceof PortInUse ? startOn(0) : Promise.reject(error),
  );
  const { url } = worker;
  if (!isLoopback) await forward(host, options.port, url);
  const { agentToken, runnerToken, adminToken } = await provision({ url, data, repo, background }, credentials);
  const runner = repo
    ? superviseRunner(["--repo", repo, ...(options.allowAny ? ["--allow-any"] : [])], {
        WAYBILL_URL: url,
        WAYBILL_TOKEN: runnerToken,
      })
    : null;

  let stopping: Promise<never> | undefined;
  const stop = (code: number) => {
    stopping ??= Promise.all([runner?.stop(), sleep(CALL_LOG_MS)])
      .then(() => worker.stop())
      .catch((error) => warn(messageOf(error)))
      .then(() => process.exit(code));
  };
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.removeAllListeners(signal).on(signal, () => stop(0));
  void worker.exited.then(() => {
    if (!stopping) warn("The server stopped. Start it again, and its runs go on.");
    stop(1);
  });

  await runner?.ready;
  const mcpUrl = `${publicUrl ?? url}/mcp`;
  if (background) print(`Waybill is up at ${url}`);
  else if (options.json) print(JSON.stringify({ url, mcpUrl, agentToken, runnerToken, adminToken }));
  // A service's output goes to a log, so it holds no token.
  else if (publicUrl)
    print(
      `Waybill is up at ${publicUrl}\n  data    ${data}\n  proxy   to port ${isLoopback ? new URL(url).port : options.port} on ${host}\n\n${AS_A_SERVICE}`,
    );
  else
    print(
      `Waybill is up at ${url}\n  data    ${data}\n  runner  ${repo ?? "none"}\n\n${NEXT_STEPS}\n\n${connectionHelp(mcpUrl, agentToken)}`,
    );
  await new Promise(() => {});
}

export function addUp(program: Command): void {
  program
    .command("up")
    .description("start Waybill on this machine, with a runner for the repository")
    .option("--port <N>", "the port; 0 picks a free one", port, 8787)
    .option("--host <ADDRESS>", "the address to listen on, for a proxy on another machine", LOOPBACK)
    .option("--public-url <URL>", "the address at which your TLS proxy serves it to a team", httpsOrigin)
    .option("--data <DIR>", "where state is kept (default: ~/.local/state/waybill/data)")
    .option("--repo <PATH>", "the repository to serve (default: this one)")
    .option("--no-runner", "start the server alone")
    .option("--allow-any", "let callers run any command, in a shell")
    .option("--json", "print one line of JSON when ready")
    .addOption(new Option("--background", "as `waybill check` starts it").hideHelp())
    .action(up);

  program
    .command("down")
    .description("stop the local instance; its unfinished runs go on when it is next started")
    .action(async () => {
      const instance = await runningInstance();
      if (instance) await stopInstance(instance.data);
      print(instance ? `Stopped the Waybill at ${instance.url}.` : "No local Waybill is running.");
    });
}
