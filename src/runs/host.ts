import { Problem } from "../platform/errors.ts";
import { logFault } from "../platform/worker/faults.ts";
import { numbered, type Store, valuesOf } from "../platform/worker/store.ts";
import type { Scoring } from "../protocol/rubric.ts";
import { hasEnded } from "../protocol/view.ts";
import { appendReceipt } from "../receipts/chain.ts";
import type { Envelope, Signer } from "../receipts/envelope.ts";
import type { Link } from "../receipts/statement.ts";
import { advance, type DesiredState, desiredStateOf, start, type Transition } from "./machine/advance.ts";
import type { EventOf, Run, RunEvent, Start } from "./machine/state.ts";
import { upgradeRun } from "./machine/upgrade.ts";

/** The side effects that a `RunHost` needs. Any asynchronous one may fail, and is then retried. */
export interface Ports {
  now(): number;
  /** Null clears the alarm. */
  setAlarm(at: number | null): void;
  signer(encryptedKey: string): Signer;
  /** Tells the checkout what the run needs. `neverLeased` names its stopped job, if no runner ever had it. */
  offer(run: Run, desired: DesiredState): Promise<{ neverLeased?: string }>;
  /** Writes the run's rows to D1: in the list of runs, and in the table of cleared trees. */
  list(run: Run): Promise<void>;
  /** Announces that the run ended. `run` is its state at that time. */
  announce(run: Run): Promise<void>;
  findCheckout(run: Run): Promise<EventOf<"assigned"> | null>;
  /** Returns a function that calls the run's dogfood tool. `wasCutOff`: an earlier call began and never ended. */
  prepareTool(
    run: Run,
    options: { wasCutOff: boolean },
  ): Promise<() => Promise<Pick<EventOf<"toolReturned">, "passed" | "output">>>;
  judge(run: Run): Promise<Scoring>;
  changed(): void;
}

/** The run's pending side effects. They are stored in the same write as the state that caused them. */
interface Outbox {
  link: Link;
  key: string;
  /** `wanted`: the version of the newest desired state. `offered`: of the newest one that the checkout has received. */
  wanted: number;
  offered: number;
  listed: number;
  listAt: number;
  /** Versions at which the run ended, not yet announced. */
  endings: number[];
  /** Consecutive failures to reach the checkout, and D1. They are separate so that a D1 outage does not delay jobs. */
  offerFailures: number;
  listFailures: number;
  offerAt: number;
}

/** A run as its Durable Object stores it. `ledger` is the stored key of its outbox. */
interface StoredRun {
  run: Run;
  ledger: Outbox;
}

/** The delay before D1 gets a change that keeps the status, so that a quick run writes its row twice, not ten times. */
const LIST_LAG_MS = 1000;
const backoff = (failures: number) => Math.min(250 * 2 ** failures, 15_000);
const isSameState = (a: DesiredState, b: DesiredState) => a.job?.id === b.job?.id && a.lock === b.lock;

function newOutbox(runId: string, key: string): Outbox {
  const counters = { wanted: 0, offered: 0, listed: 0, listAt: 0, offerAt: 0, offerFailures: 0, listFailures: 0 };
  return { link: { runId, index: 0, previous: null }, key, endings: [], ...counters };
}

/** Drives one run's state machine: stores each transition with its receipts, and carries out the outbox. */
export class RunHost {
  #saved: { run: Run; outbox: Outbox } | undefined;

  constructor(
    private readonly store: Store,
    private readonly ports: Ports,
  ) {
    const stored = store.get<StoredRun>("run");
    this.#saved = stored && { run: upgradeRun(stored.run), outbox: stored.ledger };
  }

  get run(): Run | undefined {
    return this.#saved?.run;
  }

  /** Whether D1 shows the run as it is, or cannot be reached for now. */
  get listed(): boolean {
    if (!this.#saved) return true;
    const { run, outbox } = this.#saved;
    return outbox.listFailures > 0 || (outbox.listed === run.version && outbox.endings.length === 0);
  }

  receipts(): Envelope[] {
    return valuesOf(this.store, "receipt ");
  }

  start(given: Start, key: string): void {
    this.#commit(start(given, this.ports.now()), newOutbox(given.id, key));
  }

  /** Stores a copy of a run that ended on another instance. A later copy may add receipts, but never change them. */
  adopt(copy: Run, receipts: Envelope[]): void {
    const own = this.receipts();
    if (own.some(({ payload }, index) => receipts[index] && receipts[index].payload !== payload)) {
      throw new Problem("conflict", "Its receipts contradict those already stored for that run.");
    }
    if (this.run && receipts.length <= own.length) return;
    if (this.run && !this.run.copiedBy) throw new Problem("conflict", "That run is at home on this instance.");
    for (const [index, envelope] of receipts.entries()) this.store.put(numbered("receipt ", index), envelope);
    this.#save(copy, newOutbox(copy.id, ""));
  }

  /** Applies an event and stores the result. `key` switches the run to the workspace's current signing key. */
  apply(event: RunEvent, key?: string): void {
    if (!this.#saved) return;
    const { run, outbox } = this.#saved;
    const transition = advance(run, event, this.ports.now());
    if (transition) this.#commit(transition, { ...outbox, key: key ?? outbox.key });
  }

  /** Applies a job's result, and returns the new desired state. If that is lost, the runner reports again. */
  report(event: EventOf<"reported">): DesiredState | null {
    const before = this.run;
    this.apply(event);
    if (!this.#saved) return null;
    // The answer delivers the new state, so the outbox need not. A duplicate report changes nothing and leaves the
    // outbox alone: if its answer were lost, the runner would not send it again.
    if (this.run !== before) this.#update({ offered: this.#saved.outbox.wanted });
    return desiredStateOf(this.#saved.run);
  }

  #commit({ run, facts }: Transition, outbox: Outbox): void {
    const before = this.run;
    const now = this.ports.now();
    const next = { ...outbox };
    const receipts = facts.map((fact) => {
      const { index } = next.link;
      const appended = appendReceipt(this.ports.signer(next.key), next.link, fact);
      next.link = appended.next;
      return [numbered("receipt ", index), appended.envelope] as const;
    });
    if (run.checkout && !(before && isSameState(desiredStateOf(before), desiredStateOf(run))))
      next.wanted = run.version;
    if (next.listFailures === 0) {
      if (before?.status !== run.status) next.listAt = now;
      else if (outbox.listed === before.version) next.listAt = now + LIST_LAG_MS;
    }
    if (hasEnded(run.status) && facts.length > 0) {
      next.endings = [...next.endings, run.version];
      next.listAt = now;
      this.store.put(numbered("ending ", run.version), run);
    }
    for (const [key, envelope] of receipts) this.store.put(key, envelope);
    this.#save(run, next);
  }

  #update(change: Partial<Outbox>): void {
    if (this.#saved) this.#save(this.#saved.run, { ...this.#saved.outbox, ...change });
  }

  #save(run: Run, outbox: Outbox): void {
    this.#saved = { run, outbox };
    this.store.put("run", { run, ledger: outbox } satisfies StoredRun);
    this.ports.setAlarm(this.#nextDue()?.at ?? null);
    this.ports.changed();
  }

  #nextDue(): { at: number; work: () => Promise<void> | void } | undefined {
    if (!this.#saved) return undefined;
    const { run, outbox } = this.#saved;
    const { task } = run;
    const due = [
      outbox.offered < outbox.wanted && { at: outbox.offerAt, work: () => this.#offer(run, outbox) },
      (outbox.listed < run.version || outbox.endings.length > 0) && {
        at: outbox.listAt,
        work: () => this.#list(run, outbox),
      },
      task?.kind === "pause" && { at: task.until, work: () => this.apply({ type: "tick" }) },
      task?.kind === "model" && { at: run.updatedAt, work: () => this.#judge(run, task.id) },
      task?.kind === "tool" && { at: run.updatedAt, work: () => this.#callTool(run, task) },
    ];
    return due.filter((item) => !!item).sort((a, b) => a.at - b.at)[0];
  }

  /** Does whatever is due. Every step may be repeated, so an alarm may fire twice or be cut off. */
  async alarm(): Promise<void> {
    for (let due = this.#nextDue(); due && due.at <= this.ports.now(); due = this.#nextDue()) await due.work();
    this.ports.setAlarm(this.#nextDue()?.at ?? null);
  }

  async #offer(run: Run, { wanted, offerFailures }: Outbox): Promise<void> {
    try {
      const { neverLeased } = await this.ports.offer(run, desiredStateOf(run));
      if (neverLeased) this.apply({ type: "stopped", jobId: neverLeased, commands: [] });
      this.#update({ offered: Math.max(wanted, this.#saved?.outbox.offered ?? 0), offerFailures: 0 });
    } catch (error) {
      logFault(`${run.id} could not reach its checkout`, error);
      this.#update({ offerFailures: offerFailures + 1, offerAt: this.ports.now() + backoff(offerFailures) });
    }
  }

  async #list(run: Run, { endings, listFailures }: Outbox): Promise<void> {
    try {
      await this.ports.list(run);
      // Look for a runner only after the run is listed. A runner that registers searches the list for waiting runs, so
      // whichever of the two comes second finds the first.
      const assigned = run.task?.kind === "checkout" ? await this.ports.findCheckout(run) : null;
      for (const version of endings) {
        await this.ports.announce(upgradeRun(this.store.get(numbered("ending ", version)) as Run));
      }
      for (const version of endings) this.store.delete(numbered("ending ", version));
      const later = this.#saved?.outbox.endings.slice(endings.length);
      const lag = this.run?.status === run.status && !later?.length ? LIST_LAG_MS : 0;
      this.#update({ listed: run.version, listAt: this.ports.now() + lag, endings: later, listFailures: 0 });
      if (assigned) this.apply(assigned);
    } catch (error) {
      logFault(`${run.id} could not reach D1`, error);
      this.#update({ listFailures: listFailures + 1, listAt: this.ports.now() + backoff(listFailures) });
    }
  }

  async #judge(run: Run, id: number): Promise<void> {
    this.apply({ type: "modelJudged", id, scoring: await this.ports.judge(run) });
  }

  async #callTool(run: Run, { id, started }: { id: number; started: boolean }): Promise<void> {
    const call = await this.ports.prepareTool(run, { wasCutOff: started });
    if (this.run?.version !== run.version) return;
    // Store that the call has started before making it, so that a crash during it is recognized as a cut-off call.
    this.apply({ type: "toolStarted", id });
    this.apply({ type: "toolReturned", id, ...(await call()) });
  }
}
