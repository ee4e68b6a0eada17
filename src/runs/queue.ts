import { type Store, valuesOf } from "../platform/store.ts";
import { runIdOf } from "../protocol/jobs.ts";
import type { ServerMessage } from "../protocol/messages.ts";
import type { Want } from "./machine/advance.ts";

/** Jobs in worktrees of their own that one runner is given at a time. */
const MOST_SIDE_BY_SIDE = 4;

interface Entry extends Want {
  arrival: number;
  /** The fencing token of the job's current lease. */
  fence: number | null;
  /** The journals of every runner that has held the job. */
  journals: string[];
}

/**
 * A checkout's job queue, tree lock and leases. Methods return what to tell the runner, whose `journal` is null
 * while none is connected.
 */
export class Queue {
  readonly #entries: Map<string, Entry>;

  constructor(private readonly store: Store) {
    const entries = valuesOf<Entry>(store, "entry ").sort((a, b) => a.arrival - b.arrival);
    this.#entries = new Map(entries.map((entry) => [entry.runId, entry]));
  }

  get hasLeases(): boolean {
    return [...this.#entries.values()].some((entry) => entry.fence !== null);
  }

  holdsLease(jobId: string, fence: number): boolean {
    const entry = this.#entries.get(runIdOf(jobId));
    return entry?.job?.id === jobId && entry.fence === fence;
  }

  want(want: Want, journal: string | null): ServerMessage[] {
    const { runId, job, lock, version } = want;
    const before = this.#entries.get(runId);
    if (version <= (before?.version ?? this.store.get<number>(`left ${runId}`) ?? 0)) return [];
    const sameJob = before?.job?.id === job?.id;
    const dropped: ServerMessage[] = before?.job && !sameJob ? [{ type: "drop", jobId: before.job.id }] : [];
    if (job || lock) {
      const lease = before && sameJob ? before : { fence: null, journals: [] };
      this.#put({ ...want, arrival: before?.arrival ?? this.#count(), fence: lease.fence, journals: lease.journals });
    } else {
      this.#entries.delete(runId);
      this.store.delete(`entry ${runId}`);
      this.store.put(`left ${runId}`, version);
    }
    return journal === null ? [] : [...dropped, ...this.#lease(journal)];
  }

  /** A new connection takes every job over under a new token, so whatever an older one sends is refused. */
  connect(journal: string): ServerMessage[] {
    this.expire();
    const jobIds = [...this.#entries.values()].flatMap(({ job }) => (job ? [job.id] : []));
    return [{ type: "welcome", jobIds }, ...this.#lease(journal)];
  }

  expire(): void {
    for (const entry of this.#entries.values()) if (entry.fence !== null) this.#put({ ...entry, fence: null });
  }

  /** The tree belongs to the run that has wanted it longest, until that run lets go. */
  #lease(journal: string): ServerMessage[] {
    const entries = [...this.#entries.values()];
    const sideBySide = entries.filter((entry) => !entry.lock).slice(0, MOST_SIDE_BY_SIDE);
    return [entries.find((entry) => entry.lock), ...sideBySide].flatMap((entry) => {
      if (!entry?.job || entry.fence !== null) return [];
      const fence = this.#count();
      const journals = [...new Set([...entry.journals, journal])];
      this.#put({ ...entry, fence, journals });
      return [{ type: "lease", job: entry.job, fence, inherited: journals.length > 1 }];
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
