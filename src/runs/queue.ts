import { type Store, valuesOf } from "../platform/worker/store.ts";
import { protocolOf, runIdOf } from "../protocol/jobs.ts";
import type { ServerMessage } from "../protocol/messages.ts";
import type { DesiredState } from "./machine/advance.ts";

/** How many jobs with worktrees of their own the standing runner is given at a time. */
const MOST_SIDE_BY_SIDE = 4;

/** How many runs may be active for one folder: the one that locks it, plus those that have taken their snapshot. */
const MOST_PER_FOLDER = 3;

/**
 * A seat is a runner's slot in a checkout. This one is for the standing runner, which serves the whole checkout. A
 * dedicated runner's seat is the id of its one run.
 */
export const STANDING = "standing";

/** A connected runner. A seat has at most one. */
export interface SeatedRunner {
  seat: string;
  journal: string;
  protocol: number;
  path?: string;
}

export interface OutgoingMessage {
  seat: string;
  message: ServerMessage;
}

interface Entry extends DesiredState {
  arrival: number;
  /** The seat that was given the run's last job, until its lease expires. */
  seat: string | null;
  /** The fencing token of the job's current lease. */
  fence: number | null;
  /** The journals of every runner that has held the job. */
  journals: string[];
  leasedAt?: number;
}

/** A run's last cancelled job, and the journals of the runners that had held it. */
interface StoppedJob {
  jobId: string;
  journals: string[];
}

/** Clears an entry's lease. The next runner restarts the job, so it needs the folder again, unless it is a proof. */
const withoutLease = (entry: Entry): Entry => ({ ...entry, fence: null, leftFolder: entry.job?.kind === "prove" });

const understands = ({ protocol }: SeatedRunner, { job }: Entry) => !job || protocolOf(job) <= protocol;

/**
 * Picks the runner for a job. If only one runner has held it, that one keeps it, since its journal says which commands
 * have run. Otherwise the run's dedicated runner comes first, and keeps the run while briefly disconnected.
 */
function runnerFor(entry: Entry, runners: SeatedRunner[]): SeatedRunner | undefined {
  const at = (seat: string) => runners.find((runner) => runner.seat === seat && understands(runner, entry));
  const [first, second] = entry.journals;
  const holder = [at(entry.runId), at(STANDING)].find((runner) => runner && runner.journal === first && !second);
  return holder ?? at(entry.runId) ?? (entry.seat === entry.runId ? undefined : at(STANDING));
}

/** A checkout's job queue, tree locks and leases. Methods take the connected runners, and return what to tell them. */
export class Queue {
  readonly #entries: Map<string, Entry>;

  constructor(
    private readonly store: Store,
    private readonly now: () => number = Date.now,
  ) {
    const entries = valuesOf<Entry>(store, "entry ").sort((a, b) => a.arrival - b.arrival);
    // Release 0.1.0 had one runner, and stored no seat.
    for (const entry of entries) entry.seat ??= entry.fence === null ? null : STANDING;
    this.#entries = new Map(entries.map((entry) => [entry.runId, entry]));
  }

  /** The seats whose leases can expire. */
  get holders(): string[] {
    return [...new Set([...this.#entries.values()].flatMap(({ seat }) => seat ?? []))];
  }

  holdsLease(jobId: string, fence: number): boolean {
    const entry = this.#entries.get(runIdOf(jobId));
    return entry?.job?.id === jobId && entry.fence === fence;
  }

  /** How long the job's current lease has lasted. */
  leasedForMs(jobId: string): number {
    return this.now() - (this.#entries.get(runIdOf(jobId))?.leasedAt ?? this.now());
  }

  /** The journals of the runners that held a job. Undefined unless it is its run's last cancelled one. */
  holdersOfStopped(jobId: string): string[] | undefined {
    const stopped = this.store.get<StoppedJob>(`stopped ${runIdOf(jobId)}`);
    return stopped?.jobId === jobId ? stopped.journals : undefined;
  }

  /** Whether a runner knows all that ran of a cancelled job. Of several that held it, none does. */
  isSoleHolderOfStopped(jobId: string, journal: string): boolean {
    return this.holdersOfStopped(jobId)?.join() === journal;
  }

  /** Names a run's cancelled job if no runner ever had it, so that nothing of it ran. */
  fateOf({ stoppedJob }: DesiredState): { neverLeased?: string } {
    return stoppedJob && this.holdersOfStopped(stoppedJob)?.length === 0 ? { neverLeased: stoppedJob } : {};
  }

  update(desired: DesiredState, runners: SeatedRunner[]): OutgoingMessage[] {
    const { runId, job, lock, version, stoppedJob } = desired;
    const before = this.#entries.get(runId);
    if (version <= (before?.version ?? this.store.get<number>(`left ${runId}`) ?? 0)) return [];
    const sameJob = before?.job?.id === job?.id;
    const cancelled = !!stoppedJob && stoppedJob === before?.job?.id;
    if (stoppedJob && !this.holdersOfStopped(stoppedJob)) {
      const stopped: StoppedJob = { jobId: stoppedJob, journals: cancelled ? before.journals : [] };
      this.store.put(`stopped ${runId}`, stopped);
    }
    const dropped: OutgoingMessage[] =
      before?.job && before.seat && !sameJob
        ? [{ seat: before.seat, message: { type: "drop", jobId: before.job.id, ...(cancelled && { cancelled }) } }]
        : [];
    if (job || lock) {
      const { fence = null, journals = [], leasedAt } = (sameJob && before) || {};
      const leftFolder = desired.leftFolder || (sameJob && before?.leftFolder);
      this.#put({
        ...desired,
        leftFolder,
        arrival: before?.arrival ?? this.#count(),
        seat: before?.seat ?? null,
        fence,
        journals,
        leasedAt,
      });
    } else {
      this.#entries.delete(runId);
      this.store.delete(`entry ${runId}`);
      this.store.put(`left ${runId}`, version);
    }
    return [...dropped, ...this.#lease(runners)];
  }

  leaveFolder(jobId: string, runners: SeatedRunner[]): OutgoingMessage[] {
    const entry = this.#entries.get(runIdOf(jobId));
    if (entry?.job?.id !== jobId || entry.leftFolder) return [];
    this.#put({ ...entry, leftFolder: true });
    return this.#lease(runners);
  }

  /** The runs whose job no runner is working on, and what each waits for. */
  stalled(runners: SeatedRunner[]): Record<string, "runner" | "turn"> {
    const waits = [...this.#entries.values()].flatMap((entry): [string, "runner" | "turn"][] => {
      if (!entry.job) return [];
      if (!runnerFor(entry, runners)) return [[entry.runId, "runner"]];
      return entry.fence === null ? [[entry.runId, "turn"]] : [];
    });
    return Object.fromEntries(waits);
  }

  /** Gives a seat's jobs to a new connection under new fencing tokens, so that an older one's are refused. */
  connect(runner: SeatedRunner, runners: SeatedRunner[]): OutgoingMessage[] {
    const { seat } = runner;
    for (const entry of this.#entries.values()) {
      if (entry.seat !== seat) continue;
      const released = entry.journals.at(-1) === runner.journal ? { ...entry, fence: null } : withoutLease(entry);
      this.#put({ ...released, seat: understands(runner, entry) ? seat : null });
    }
    const jobIds = [...this.#entries.values()].flatMap((entry) =>
      entry.job && entry.fence === null && runnerFor(entry, runners)?.seat === seat ? [entry.job.id] : [],
    );
    return [{ seat, message: { type: "welcome", jobIds } }, ...this.#lease(runners)];
  }

  /** Ends the leases of a seat whose runner is gone, and gives its jobs and locks to whoever else can take them. */
  expire(seat: string, runners: SeatedRunner[]): OutgoingMessage[] {
    for (const entry of this.#entries.values()) {
      if (entry.seat === seat) this.#put({ ...withoutLease(entry), seat: null });
    }
    return this.#lease(runners);
  }

  /**
   * The runs that may work now. A folder belongs to the run that is working in it, else to the one that has wanted it
   * longest. A run that no runner can serve holds nobody up.
   */
  #runnable(runners: SeatedRunner[]): Entry[] {
    const home = runners.find(({ seat }) => seat === STANDING)?.path;
    const entries = [...this.#entries.values()];
    const waiting = entries.filter((entry) => !entry.seat && runnerFor(entry, runners));
    const locked = new Set<string | undefined>();
    const atWork = new Map<string | undefined, number>();
    let sideBySide = 0;
    return [...entries.filter(({ seat }) => seat), ...waiting].filter((entry) => {
      const dedicated = (entry.seat ?? runnerFor(entry, runners)?.seat) !== STANDING;
      if (!entry.lock) return dedicated || ++sideBySide <= MOST_SIDE_BY_SIDE;
      if (dedicated && entry.readOnly) return true;
      const folder = entry.folder ?? home;
      const others = atWork.get(folder) ?? 0;
      if (!entry.leftFolder && (locked.has(folder) || (!entry.seat && others >= MOST_PER_FOLDER))) return false;
      if (!entry.leftFolder) locked.add(folder);
      atWork.set(folder, others + 1);
      return true;
    });
  }

  #lease(runners: SeatedRunner[]): OutgoingMessage[] {
    return this.#runnable(runners).flatMap((entry) => {
      const runner = runnerFor(entry, runners);
      if (!runner || !entry.job || entry.fence !== null) return [];
      const { seat } = runner;
      const fence = this.#count();
      const journals = [...new Set([...entry.journals, runner.journal])];
      this.#put({ ...entry, seat, fence, journals, leasedAt: this.now() });
      return [{ seat, message: { type: "lease", job: entry.job, fence, inherited: journals.length > 1 } }];
    });
  }

  #put(entry: Entry): void {
    this.#entries.set(entry.runId, entry);
    this.store.put(`entry ${entry.runId}`, entry);
  }

  #count(): number {
    const next = (this.store.get<number>("count") ?? 0) + 1;
    this.store.put("count", next);
    return next;
  }
}
