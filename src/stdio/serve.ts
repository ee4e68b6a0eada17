import { spawn } from "node:child_process";
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { repositoryAt } from "../import/repository.ts";
import { Gate } from "../local/gate.ts";
import { tieToThisProcess } from "../local/watchdog.ts";
import { Problem } from "../platform/errors.ts";
import { linesOf } from "./lines.ts";
import { Relay } from "./relay.ts";

/** `waybill mcp --server NAME -- COMMAND…`: a stdio server's process, which lives exactly as long as this one. */

/** How long a server has to stop by itself after its input ends, and again after SIGTERM. */
const GRACE_MS = 2000;

export async function serveStdioServer(name: string, [command = "", ...args]: string[], dir: string): Promise<never> {
  const gate = new Gate(name, dir);
  const env = { ...process.env, WAYBILL_TOKEN: undefined, WAYBILL_RUNNER_TOKEN: undefined };
  // In a process group of its own, since `npx` and its like start the server as a child.
  const server = spawn(command, args, { env, detached: true, stdio: ["pipe", "pipe", "inherit"] });
  await once(server, "spawn").catch(({ code }) => {
    throw new Problem("invalid", `${command} cannot be started (${code}). Check the command after "--".`);
  });
  const group = -(server.pid as number);
  tieToThisProcess(server, group);
  const signal = (sent: NodeJS.Signals) => {
    try {
      process.kill(group, sent);
    } catch {
      // Nothing is left of it.
    }
  };
  const exited = once(server, "exit").finally(() => signal("SIGKILL"));
  async function terminate() {
    signal("SIGTERM");
    await sleep(GRACE_MS);
    signal("SIGKILL");
  }
  for (const received of ["SIGTERM", "SIGINT", "SIGHUP"]) process.on(received, terminate);

  server.stdin.on("error", () => {});
  const relay = new Relay(
    gate,
    (line) => server.stdin.write(`${line}\n`),
    (line) => process.stdout.write(`${line}\n`),
    { repo: repositoryAt(dir)?.name },
  );
  gate.refresh().catch(({ message }) => console.error(`waybill: ${message}`));
  async function readClient() {
    for await (const line of linesOf(process.stdin)) relay.fromClient(line);
    await relay.forwarded();
    server.stdin.end();
    await sleep(GRACE_MS);
  }
  void readClient().then(terminate, terminate);
  for await (const line of linesOf(server.stdout)) await relay.fromServer(line);
  const [code] = await exited;
  await relay.close();
  await new Promise((resolve) => process.stdout.write("", resolve));
  process.exit(code ?? 1);
}
