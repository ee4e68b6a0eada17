import { randomBytes } from "node:crypto";
import { mkdirSync, realpathSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { machineName, readOrCreateJson } from "../local/files.ts";
import { olderServer } from "../local/http.ts";
import { holdFolder } from "../local/lock.ts";
import { RUNNER_PATH, type ServerMessage } from "../protocol/messages.ts";
import { PROTOCOL } from "../protocol/versions.ts";
import { Connection } from "./connection.ts";
import { commandEnvironment } from "./environment/index.ts";
import { Repository } from "./git/repository.ts";
import { KeyedMutex } from "./keyed-mutex.ts";
import { Leases } from "./leases.ts";
import { worktreeAt } from "./worktrees.ts";

export interface RunnerOptions {
  /** Returns the server's URL. Called on every reconnect, since a local server may come back on another port. */
  url(): string;
  token: string;
  root: string;
  /** Where the runner keeps its journals. One runner at a time has it. */
  home: string;
  /** What the runner tells the server on connecting, besides its location and protocol version. */
  hello: { checkout: string; named?: "true"; key?: string };
  allowAny: boolean;
  log(line: string): void;
  onConnected(checkout: string): void;
}

/** One runner process: its connection, and the jobs that it holds. */
export class Runner {
  private constructor(
    private readonly options: RunnerOptions,
    private readonly repository: Repository,
    private readonly connection: Connection,
    readonly leases: Leases,
  ) {}

  /** Starts a runner once no other has the same home folder, and recovers the jobs that the last one left there. */
  static async start(options: RunnerOptions): Promise<Runner> {
    const { url, token, root, hello, allowAny, log } = options;
    mkdirSync(options.home, { recursive: true, mode: 0o700 });
    const home = realpathSync(options.home);
    const repository = await Repository.open(root);
    for (let tries = 0; !(await holdFolder(home)); tries++) {
      if (tries === 10) log(`Another runner is serving ${root}. This one takes over when that one stops.`);
      await sleep(200);
    }
    const { journalId } = readOrCreateJson(join(home, "runner.json"), () => ({
      journalId: randomBytes(6).toString("hex"),
    }));
    const machine = machineName();
    const query = new URLSearchParams({ ...hello, journal: journalId, protocol: `${PROTOCOL}`, machine, path: root });
    const connection = new Connection(() => `${url().replace(/^http/, "ws")}${RUNNER_PATH}?${query}`, token, log);
    const isLocal = /^(localhost|127(\.\d+){3}|\[::1\])$/.test(new URL(url()).hostname);
    const settings = {
      repository,
      home,
      machine,
      journalId,
      allowAny,
      isLocal,
      passes: new KeyedMutex(),
      ...commandEnvironment(token),
    };
    const leases = new Leases(settings, (message) => connection.send(message), log);
    for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) {
      process.on(signal, () => leases.close({ kill: true }).then(() => process.exit(0)));
    }
    // Commands run in process groups of their own, and would outlive a crash.
    process.on("uncaughtException", (error) => {
      console.error(error);
      void leases.close({ kill: true }).then(() => process.exit(1));
    });
    await leases.recover();
    return new Runner(options, repository, connection, leases);
  }

  #receive(message: ServerMessage): void {
    if (message.type === "locate") {
      void worktreeAt(this.repository, message.path)
        .catch(() => null)
        .then((worktree) => this.connection.send({ located: message.id, folder: worktree?.root ?? null }));
      return;
    }
    if (message.type === "welcome" && (message.protocol ?? 1) < PROTOCOL) throw olderServer();
    this.leases.receive(message);
    if (message.type === "welcome") this.options.onConnected(message.checkout ?? this.options.hello.checkout);
  }

  /** Resolves once dropped jobs are cleaned up, and the last word on them has been sent. */
  async settled(): Promise<void> {
    await this.leases.settled();
    await this.connection.drained();
  }

  /** Connects and carries out jobs. Ends only by throwing, when the server refuses this runner. */
  async serve(): Promise<never> {
    try {
      return await this.connection.keep((message) => this.#receive(message));
    } finally {
      await this.leases.close({ kill: true });
    }
  }
}
