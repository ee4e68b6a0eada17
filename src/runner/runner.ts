import { randomBytes } from "node:crypto";
import { mkdirSync, realpathSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { keptJson, stateHome } from "../local/files.ts";
import { tryLock } from "../local/lock.ts";
import { sha256 } from "../platform/crypto.ts";
import { RUNNER_PATH } from "../protocol/messages.ts";
import { Connection } from "./connection.ts";
import { commandEnvironment } from "./environment.ts";
import { Leases } from "./leases.ts";

export interface RunnerOptions {
  /** Asked at every dial, since a local server may come back on another port. */
  url(): string;
  token: string;
  root: string;
  name: string;
  allowAny: boolean;
  log(line: string): void;
  onConnected(): void;
}

/** Serves one checkout until it is told to stop, or turned away. */
export async function serveCheckout({
  url,
  token,
  root,
  name,
  allowAny,
  log,
  onConnected,
}: RunnerOptions): Promise<never> {
  // The token stands for the server, whose address may change.
  const folder = join(stateHome(), "runners", `${name}-${sha256(`${root}\n${token}`).slice(0, 12)}`);
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  const home = realpathSync(folder);
  for (let tries = 0; !(await tryLock(home)); tries++) {
    if (tries === 10) log(`Another runner is serving ${root}. This one takes over when that one stops.`);
    await sleep(200);
  }
  const { journalId } = keptJson(join(home, "runner.json"), () => ({ journalId: randomBytes(6).toString("hex") }));
  const address = () => `${url().replace(/^http/, "ws")}${RUNNER_PATH}?checkout=${name}&journal=${journalId}`;
  const connection = new Connection(address, token, log);
  const settings = { root, home, journalId, allowAny, ...commandEnvironment(token) };
  const leases = new Leases(settings, (message) => connection.send(message), log);

  const stop = (kill: boolean) => leases.close({ kill }).then(() => process.exit(0));
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, () => stop(true));
  // Started by `waybill up`, which was killed: let running commands finish, so that the next runner has their results.
  process.on("disconnect", () => stop(false));
  if (process.send && !process.connected) process.exit(0);

  await leases.recover();
  try {
    return await connection.keep((message) => {
      leases.receive(message);
      if (message.type === "welcome") onConnected();
    });
  } finally {
    await leases.close({ kill: true });
  }
}
