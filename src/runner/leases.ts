import { mkdirSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { messageOf } from "../platform/errors.ts";
import { maskSecrets } from "../platform/secrets.ts";
import { clip } from "../platform/text.ts";
import { folderOf, type Job, type JobResult } from "../protocol/jobs.ts";
import type { RunnerMessage, ServerMessage, Stopped } from "../protocol/messages.ts";
import { Execution, endedCommands, type RunnerSettings } from "./execution.ts";
import { carryOut, tidyAfter } from "./jobs.ts";
import { Journal } from "./journal.ts";
import { KeyedMutex } from "./keyed-mutex.ts";
import { endLeftovers } from "./process.ts";

const FLUSH_MS = 100;
const CHUNKS_PER_MESSAGE = 100;
const WIND_DOWN_MS = 3000;
const RESULT_KEY = "job result";

interface Held {
  journal: Journal;
  abort: AbortController;
  /** The lease's fencing token. Null until the server leases the job to this connection. */
  fence: number | null;
  sentChunks: number;
  flushTimer?: NodeJS.Timeout;
  work?: Promise<void>;
}

/** The jobs a runner holds: it works on them whether or not it is connected, and reports until they are dropped. */
export class Leases {
  readonly #held = new Map<string, Held>();
  readonly #dir: string;
  /** Runs the jobs of each folder or branch one at a time, so a cancelled one is dead before the next begins. */
  readonly #lanes = new KeyedMutex();
  readonly #working = new Set<Promise<void>>();
  readonly #commands = new Set<Promise<unknown>>();
  readonly #tidying = new Set<Promise<unknown>>();
  #closing = false;
  #lastJob: Job | undefined;

  constructor(
    private readonly settings: RunnerSettings,
    private readonly send: (message: RunnerMessage | Stopped) => void,
    private readonly log: (line: string) => void,
  ) {
    this.#dir = join(settings.home, "journal");
  }

  /** Loads the journals of an earlier runner, and kills the processes that it left. */
  async recover(): Promise<void> {
    mkdirSync(this.#dir, { recursive: true });
    for (const jobId of readdirSync(this.#dir)) {
      const { journal } = this.#hold(jobId);
      for (const marker of journal.unfinished.values()) await endLeftovers(marker);
    }
  }

  get idle(): boolean {
    return this.#held.size === 0;
  }

  /** Whether a job may still come although its run is over or unknown: the first, or an agent's clean-up. */
  get mayGetMore(): boolean {
    return !this.#lastJob || (!!this.#lastJob.branch && this.#lastJob.kind !== "cleanup");
  }

  /** Resolves once all dropped jobs have been cleaned up. */
  async settled(): Promise<void> {
    await Promise.all(this.#tidying);
  }

  #hold(jobId: string): Held {
    const held = this.#held.get(jobId) ?? {
      journal: new Journal(join(this.#dir, jobId)),
      abort: new AbortController(),
      fence: null,
      sentChunks: 0,
    };
    this.#held.set(jobId, held);
    return held;
  }

  receive(message: Exclude<ServerMessage, { type: "locate" }>): void {
    if (message.type === "drop") this.#drop(message.jobId, { report: message.cancelled ?? false });
    else if (message.type === "welcome") {
      for (const [jobId, held] of this.#held) {
        held.fence = null;
        if (!message.jobIds.includes(jobId)) this.#drop(jobId, { report: true });
      }
    } else {
      const { job, fence, inherited } = message;
      const held = Object.assign(this.#hold(job.id), { fence, sentChunks: 0 });
      if (!held.work) {
        this.#lastJob = job;
        const lane = job.branch ?? folderOf(job) ?? this.settings.repository.root;
        const work = this.#lanes
          .run(job.kind === "prove" ? job.id : lane, (leaveLane) => this.#carryOut(job, held, { inherited, leaveLane }))
          .finally(() => this.#working.delete(work));
        this.#working.add(work);
        held.work = work;
      } else this.#flush(job.id, held);
    }
  }

  async #carryOut(
    job: Job,
    held: Held,
    { inherited, leaveLane }: { inherited: boolean; leaveLane(): void },
  ): Promise<void> {
    const { signal } = held.abort;
    const execution = new Execution(this.settings, job.id, held.journal, {
      signal,
      inherited,
      onOutput: () => {
        held.flushTimer ??= setTimeout(() => this.#flush(job.id, held), FLUSH_MS);
      },
      leaveFolder: () => {
        leaveLane();
        if (held.fence !== null) this.send({ jobId: job.id, fence: held.fence, chunks: [], leftFolder: true });
      },
      turn: (work) => {
        if (this.#closing) return new Promise(() => {});
        const command = work().finally(() => this.#commands.delete(command));
        this.#commands.add(command);
        return command;
      },
    });
    try {
      signal.throwIfAborted();
      this.log(`${job.id}: ${job.kind}`);
      await held.journal.once(RESULT_KEY, () =>
        carryOut(execution, job).catch((error): JobResult => {
          // A job that was stopped, or whose git was stopped along with the runner, has no result.
          signal.throwIfAborted();
          const message = clip(maskSecrets(messageOf(error), this.settings.secrets), 1500);
          return { kind: "error", message, commands: endedCommands(held.journal) };
        }),
      );
      this.#flush(job.id, held);
    } catch (error) {
      if (!signal.aborted) throw error;
    }
  }

  #flush(jobId: string, held: Held): void {
    const { journal, fence } = held;
    clearTimeout(held.flushTimer);
    held.flushTimer = undefined;
    if (fence === null) return;
    do {
      const chunks = journal.chunks.slice(held.sentChunks, held.sentChunks + CHUNKS_PER_MESSAGE);
      held.sentChunks += chunks.length;
      const result = held.sentChunks === journal.chunks.length ? journal.get<JobResult>(RESULT_KEY) : undefined;
      if (chunks.length || result) this.send({ jobId, fence, chunks, result });
    } while (held.sentChunks < journal.chunks.length);
  }

  /** Sends all of a stopped job's output, since the server took none after it cancelled the job, and what ended. */
  #reportStop(stopped: string, journal: Journal): void {
    for (let at = 0; at < journal.chunks.length; at += CHUNKS_PER_MESSAGE)
      this.send({ stopped, chunks: journal.chunks.slice(at, at + CHUNKS_PER_MESSAGE) });
    if (!journal.isUnreadable) this.send({ stopped, chunks: [], commands: endedCommands(journal) });
  }

  #drop(jobId: string, { report }: { report: boolean }): void {
    const held = this.#held.get(jobId);
    if (!held) return;
    this.#held.delete(jobId);
    held.fence = null;
    held.abort.abort();
    const tidying = Promise.resolve(held.work)
      .then(() => report && this.#reportStop(jobId, held.journal))
      .then(() => held.journal.discard())
      .then(() => tidyAfter(this.settings.repository, jobId))
      .catch((error) => this.log(`${jobId} could not be tidied away: ${messageOf(error)}`))
      .finally(() => this.#tidying.delete(tidying));
    this.#tidying.add(tidying);
  }

  /** Starts no further command, and resolves once the running ones have ended and are journalled. */
  async close({ kill }: { kill: boolean }): Promise<void> {
    this.#closing = true;
    if (kill) for (const { abort } of this.#held.values()) abort.abort();
    await Promise.allSettled(this.#commands);
    // Gives aborted jobs time to kill their checks' leftovers. The wait is bounded, since a job in `turn` never ends.
    if (kill) await Promise.race([Promise.allSettled(this.#working), sleep(WIND_DOWN_MS)]);
  }
}
