import { DurableObject } from "cloudflare:workers";
import { callerById } from "../auth/grants.ts";
import { judgeByModel } from "../dogfood/model-judge.ts";
import { type Caller, mayUseCheckout } from "../platform/caller.ts";
import { decrypt } from "../platform/crypto.ts";
import { Problem } from "../platform/errors.ts";
import { type Scope, scopeOf } from "../platform/worker/database.ts";
import type { Env } from "../platform/worker/env.ts";
import { logFault } from "../platform/worker/faults.ts";
import { protocolOf } from "../protocol/jobs.ts";
import type { Chunk } from "../protocol/messages.ts";
import { hasEnded, type OutputPage, RunView } from "../protocol/view.ts";
import { BUNDLE_FORMAT, type Bundle } from "../receipts/chain.ts";
import { type Envelope, type Signer, signer } from "../receipts/envelope.ts";
import { announceEnding } from "./announce.ts";
import { standingCheckouts } from "./checkouts.ts";
import { type Ports, RunHost } from "./host.ts";
import { writeListing } from "./list.ts";
import { desiredStateOf } from "./machine/advance.ts";
import { checkSameRequest } from "./machine/decisions.ts";
import {
  attemptOf,
  type EventOf,
  machineOf,
  pathOf,
  RUN_FORMAT,
  type Run,
  type RunEvent,
  type Start,
} from "./machine/state.ts";
import { upgradeRun } from "./machine/upgrade.ts";
import { answer, checkoutObject } from "./objects.ts";
import { Output } from "./output.ts";
import type { Refusal } from "./placement.ts";
import { precedentsOf } from "./precedents.ts";
import { reviewOf, withoutSource } from "./review.ts";
import { viewOf } from "./view.ts";

/** How long to wait for D1 to list a stopped run before answering, so that the caller's next call finds it there. */
const LISTING_GRACE_MS = 2000;

/** How long a cancel waits for the runner to stop its command, which may take 2 s, and to say how far it got. */
const STOP_GRACE_MS = 5000;

const signers = new Map<string, Signer>();

export interface Watch {
  waitMs: number;
  /** Answer on any change after this version too, not only when the run stops. */
  after?: number;
  commandOffset?: number;
  allCommands?: boolean;
}

/** The Durable Object of one run. It binds `RunHost` to storage, alarms and callers; `worker.ts` adds `prepareTool`. */
export abstract class RunObject extends DurableObject<Env> {
  readonly #output = new Output(this.ctx.storage.sql);
  readonly #watchers = new Set<() => void>();
  /** When the last alarm fired. The next must be later, since one set for the same millisecond would never fire. */
  #fired = 0;
  #alarm: number | null | undefined;

  readonly #host: RunHost = new RunHost(this.ctx.storage.kv, {
    now: Date.now,
    setAlarm: (at) => this.#setAlarm(at),
    signer: (key) =>
      signers.get(key) ?? (signers.set(key, signer(decrypt(this.env.WAYBILL_SECRET, key))).get(key) as Signer),
    offer: (run, desired) => checkoutObject(this.env, run.workspace, run.checkout as string).update(desired),
    list: (run) => writeListing(this.#scope(run), run),
    announce: (run) => announceEnding(this.env, this.#scope(run), (work) => this.ctx.waitUntil(work), run),
    judge: ({ request, work, steps }) =>
      judgeByModel(this.env, {
        goal: request.goal,
        use: { prompt: request.dogfood?.prompt, evidence: work.dogfood?.evidence, output: work.dogfood?.output },
        diff: work.verification?.diff,
        receipts: steps
          .filter(({ status }) => status !== "running")
          .map(({ stage, attempt, status, summary, details }) => ({ ...details, stage, attempt, status, summary })),
      }),
    findCheckout: async (run) => {
      const caller = await callerById(this.env, run.grant.id);
      const [only, other] = caller ? await standingCheckouts(this.#scope(run), caller) : [];
      return only && !other ? this.#assignment(run, only.name, only.machine) : null;
    },
    prepareTool: (run, options) => this.prepareTool(run, options),
    changed: () => this.#wake(),
  });

  protected abstract prepareTool(run: Run, options: { wasCutOff: boolean }): ReturnType<Ports["prepareTool"]>;

  #scope = ({ workspace }: Run): Scope => scopeOf(this.env, workspace);

  #setAlarm(at: number | null): void {
    if (at === this.#alarm) return;
    this.#alarm = at;
    if (at === null) this.ctx.storage.deleteAlarm();
    else this.ctx.storage.setAlarm(Math.max(at, Date.now(), this.#fired) + 1);
  }

  override async alarm(info?: AlarmInvocationInfo): Promise<void> {
    this.#fired = Math.max(Date.now(), info?.scheduledTime ?? 0);
    this.#alarm = undefined;
    try {
      await this.#host.alarm();
    } catch (error) {
      // The platform gives up on an alarm that throws six times, so never let it.
      logFault("a run's alarm failed", error);
      this.#setAlarm(Date.now() + 10_000);
    }
  }

  #wake(): void {
    for (const watcher of this.#watchers) watcher();
  }

  #until(done: () => boolean, ms: number): Promise<void> | void {
    if (done() || ms <= 0) return;
    return new Promise((resolve) => {
      const finish = () => {
        clearTimeout(timer);
        this.#watchers.delete(watcher);
        resolve();
      };
      const watcher = () => done() && finish();
      const timer = setTimeout(finish, ms);
      this.#watchers.add(watcher);
    });
  }

  /** Returns the run, or throws `not_found` if there is none or the caller may not use its checkout. */
  #runFor(caller: Caller): Run {
    const { run } = this.#host;
    if (run && (run.checkout === null || mayUseCheckout(caller, run.checkout))) return run;
    throw new Problem("not_found", "There is no such run. list_self_directed_delivery_runs shows the known ones.");
  }

  /** Starts the run, unless it exists. A refusal to place it is thrown only for a new run. */
  start(caller: Caller, given: Start | (Pick<Start, "request"> & Refusal), key: string) {
    return answer(() => {
      if (this.#host.run) return checkSameRequest(this.#runFor(caller), given);
      if ("refusal" in given) throw new Problem("invalid", given.refusal);
      this.#output.create();
      this.#host.start(given, key);
    });
  }

  /** Applies a caller's event to the run, and returns whether that changed anything. */
  decide(caller: Caller, event: RunEvent, key: string) {
    return answer(async () => {
      const run = this.#runFor(caller);
      if (run.copiedBy) throw new Problem("conflict", "This is a read-only copy. Act on the run where it was started.");
      if (event.type === "handedOver" && run.grant.id !== caller.id)
        throw new Problem("forbidden", "Only the token that started a check can hand it over.");
      const fresh = event.type === "resumed" && {
        precedents: await precedentsOf(this.#scope(run), { checkout: run.checkout, machine: machineOf(run) }),
      };
      if (fresh) await this.#awaitStop();
      const before = this.#host.run;
      this.#host.apply({ ...event, ...fresh }, key);
      const hasChanged = this.#host.run !== before;
      if (event.type === "cancelled") await this.#awaitStop();
      return hasChanged;
    });
  }

  /** Waits for the last word on a cancelled job, if a runner can give it. Output that still lacks its end is marked. */
  async #awaitStop(): Promise<void> {
    const { run } = this.#host;
    if (!run?.stopped) return;
    const { jobId } = run.stopped;
    const checkout = checkoutObject(this.env, run.workspace, run.checkout as string);
    const stopping = await checkout.stop(desiredStateOf(run)).catch(() => null);
    if (stopping?.neverLeased) this.#host.apply({ type: "stopped", jobId, commands: [] });
    const isHeard = () => this.#host.run?.stopped?.jobId !== jobId;
    await this.#until(isHeard, stopping?.willReport ? STOP_GRACE_MS : 0);
    if (!isHeard()) this.#output.markUnfinished();
  }

  async #assignment(run: Run, checkout: string, machine: string | null): Promise<EventOf<"assigned">> {
    return {
      type: "assigned",
      checkout,
      machine,
      precedents: await precedentsOf(this.#scope(run), { checkout, machine }),
    };
  }

  assign(checkout: string, machine: string | null) {
    return answer(async () => {
      const { run } = this.#host;
      if (run) this.#host.apply(await this.#assignment(run, checkout, machine));
    });
  }

  /** Writes the run's rows to D1 now, without waiting for the outbox. */
  async publish(): Promise<void> {
    const { run } = this.#host;
    if (run) await writeListing(this.#scope(run), run);
  }

  /** The run's status and location. */
  outline(caller: Caller) {
    return answer(() => {
      const run = this.#runFor(caller);
      const { status, attempt, checkout, verdict } = run;
      const verified = verdict?.verified ?? false;
      return { status, attempt, verified, checkout, machine: machineOf(run), path: pathOf(run) };
    });
  }

  report(chunks: Chunk[], reported?: EventOf<"reported">) {
    if (!this.#host.run) return null;
    this.#output.append(chunks);
    if (reported) return this.#host.report(reported);
    this.#wake();
    return null;
  }

  reportStop(chunks: Chunk[], stopped?: EventOf<"stopped">): void {
    this.report(chunks);
    if (stopped) this.#host.apply(stopped);
  }

  watch(caller: Caller, { waitMs, after = Number.POSITIVE_INFINITY, ...commands }: Watch) {
    return answer(async () => {
      const current = () => this.#runFor(caller);
      await this.#until(() => current().status !== "running" || current().version > after, waitMs);
      await this.#until(() => this.#host.listed || current().status === "running", LISTING_GRACE_MS);
      const run = current();
      return {
        version: run.version,
        needsProtocol: run.task?.kind === "job" ? protocolOf(run.task.job) : null,
        view: viewOf(run, this.#output, commands),
      };
    });
  }

  output(caller: Caller, cursor: number, commandId: string | undefined, waitMs: number) {
    return answer(async (): Promise<OutputPage> => {
      const { version } = this.#runFor(caller);
      const page = () => this.#output.page(cursor, commandId);
      const moved = ({ status, version: now }: Run) => status !== "running" || now > version;
      await this.#until(() => moved(this.#runFor(caller)) || page().chunks.length > 0, waitMs);
      const [run, { chunks, ...rest }] = [this.#runFor(caller), page()];
      const placed = chunks.map((chunk) => ({ ...chunk, attempt: attemptOf(run, chunk.commandId) }));
      return { runId: run.id, status: run.status, chunks: placed, ...rest };
    });
  }

  /** Every command's output, each shortened, or one command's whole. */
  outputs(caller: Caller, commandId?: string) {
    return answer(() => {
      const run = this.#runFor(caller);
      return this.#output.byCommand(commandId).map((command) => ({ ...command, attempt: attemptOf(run, command.id) }));
    });
  }

  review(caller: Caller) {
    return answer(() => reviewOf(this.#runFor(caller)));
  }

  #bundle = (run: Run): Bundle => ({ format: BUNDLE_FORMAT, runId: run.id, receipts: this.#host.receipts() });

  receipts(caller: Caller) {
    return answer(() => this.#bundle(this.#runFor(caller)));
  }

  /** The run's state and receipts, for export and sync. Null unless the run has ended. */
  archive(caller: Caller) {
    return answer(() => {
      const state = this.#runFor(caller);
      return hasEnded(state.status) ? { state: withoutSource(state), receipts: this.#bundle(state) } : null;
    });
  }

  archiveOutput(caller: Caller, after: number) {
    return answer(() => this.#runFor(caller) && this.#output.stored(after));
  }

  adopt(stored: Run, receipts: Envelope[]) {
    return answer(async () => {
      if (stored.format > RUN_FORMAT) throw new Problem("invalid", "A newer Waybill stored it. Upgrade this server.");
      this.#output.create();
      let copy: Run;
      try {
        copy = upgradeRun(stored);
        RunView.parse(viewOf(copy, this.#output));
      } catch {
        throw new Problem("invalid", "Its state is not one that this version can show.");
      }
      this.#host.adopt(copy, receipts);
      await this.#until(() => this.#host.listed, LISTING_GRACE_MS);
    });
  }

  adoptOutput(grantId: string, chunks: Chunk[]) {
    return answer(() => {
      const { run } = this.#host;
      if (!run) throw new Problem("not_found", "Its run was not taken.");
      // A run that somebody else brought, or that is at home here, has its output already.
      if (run.copiedBy === grantId) this.#output.append(chunks);
    });
  }
}
