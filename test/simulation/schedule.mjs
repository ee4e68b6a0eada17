// One seeded schedule: the real run host, state machine and checkout queue, among modelled runners and callers.
import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { agentRan, checked, proved, ran, researched } from "../support/results.mjs";
import { Durable, World } from "./world.mjs";

export const SOURCE = ["host.ts", "queue.ts", "next.ts", "../protocol/request.ts"]
  .map((file) => `export * from "./src/runs/${file}";`)
  .join("");

const STORM_MS = 60_000;
const never = () => new Promise(() => {});

const newRunner = (seat, journalId) => ({ seat, journalId, journal: new Map(), held: new Map() });
const seated = ({ seat, journalId }) => ({ seat, journal: journalId, protocol: 4 });

class Schedule {
  runs = new Map();
  listed = new Map();
  announced = new Set();
  /** What really happened, whatever anybody believes. */
  truth = {
    finished: new Set(),
    holders: new Map(),
    newestFence: new Map(),
    toolCalls: new Set(),
    acknowledged: new Map(),
  };
  /** By seat. */
  connections = new Map();

  constructor(product, seed) {
    this.product = product;
    this.world = new World(seed);
    this.checkout = new Durable(
      this.world,
      ({ store }) => new product.Queue(store, () => this.world.now),
      () => [...this.connections.values()].map((connection) => this.hangUp(connection)),
    );
  }

  run(id) {
    if (this.runs.has(id)) return this.runs.get(id);
    const { world, product } = this;
    const ring = () => {
      const { life } = durable;
      if (life.ringing) return;
      life.ringing = true;
      life.store.put("alarm", null);
      life.object.alarm().then(() => {
        life.ringing = false;
        if (life.commit()) durable.rearm();
      });
    };
    const durable = new Durable(
      world,
      (life) => {
        const outward =
          (work) =>
          (...args) =>
            life.commit() ? work(...args).then((value) => (life.dead ? never() : value)) : never();
        const d1 = (write) => outward((run) => world.request((answer) => answer(write(run))));
        return new product.RunHost(life.store, {
          now: () => world.now,
          setAlarm: (at) => life.store.put("alarm", at),
          signer: () => (payload) => ({ payload }),
          offer: outward((_, desired) =>
            world.request((answer, fail) =>
              this.tell((queue, runners) => queue.update(desired, runners))
                ? answer(this.checkout.life.object.fateOf(desired))
                : fail(),
            ),
          ),
          list: d1((run) => run.version > (this.listed.get(id)?.version ?? 0) && this.listed.set(id, run)),
          announce: d1((run) => this.announced.add(`${id} ${run.receiptsIssued}`)),
          prepareTool: async (run, { wasCutOff }) =>
            outward(async () => {
              if (wasCutOff) return { passed: null, output: "" };
              assert(!this.truth.toolCalls.has(`${id} ${run.task.id}`), "a dogfood tool was called twice");
              this.truth.toolCalls.add(`${id} ${run.task.id}`);
              return { passed: true, output: "" };
            }),
          changed() {},
        });
      },
      // The platform fires an alarm again if the object died in it.
      ring,
    );
    durable.rearm = () => {
      const at = durable.committed.get("alarm");
      if (typeof at !== "number") return;
      world.at(at + 1, () => durable.committed.get("alarm") === at && ring());
      if (world.fault()) world.after(world.random.below(5000), ring);
    };
    this.runs.set(id, durable);
    return durable;
  }

  /** A call into a run's object. Undefined if it died. */
  enter(id, work) {
    const durable = this.run(id);
    const { object, commit } = durable.life;
    const value = work(object);
    if (!commit()) return undefined;
    durable.rearm();
    return { value };
  }

  tell(work) {
    const { object, commit } = this.checkout.life;
    const deliveries = work(
      object,
      [...this.connections.values()].map(({ runner }) => seated(runner)),
    );
    if (!commit()) return false;
    for (const { seat, message } of deliveries) {
      const connection = this.connections.get(seat);
      if (!connection) continue;
      if (message.type === "lease") {
        const [runId] = message.job.id.split(".");
        const holders = this.truth.holders.get(message.job.id) ?? new Set();
        const staysPut = holders.size === 1 && holders.has(connection.runner.journalId);
        const usual = this.connections.has(runId) ? runId : this.product.STANDING;
        assert(staysPut || seat === usual, "a job went to the wrong runner");
        this.truth.holders.set(message.job.id, holders.add(connection.runner.journalId));
        this.truth.newestFence.set(message.job.id, message.fence);
      }
      // A socket keeps its order; what it loses, it loses by closing.
      connection.busyUntil = Math.max(connection.busyUntil, this.world.now) + 1 + this.world.random.below(20);
      this.world.at(connection.busyUntil, () =>
        this.world.fault() ? this.hangUp(connection) : connection.open && this.receive(connection.runner, message),
      );
    }
    return true;
  }

  connect(runner) {
    if (runner.retired) return;
    runner.connection = { runner, open: true, busyUntil: 0 };
    this.connections.set(runner.seat, runner.connection);
    this.tell((queue, runners) => queue.connect(seated(runner), runners));
  }

  hangUp(connection) {
    if (!connection?.open) return;
    connection.open = false;
    const { seat } = connection.runner;
    if (this.connections.get(seat) === connection) this.connections.delete(seat);
    this.world.after(this.world.random.below(3000), () => this.connect(connection.runner));
  }

  receive(runner, message) {
    const { held, journal } = runner;
    const drop = (jobId, { cancelled = true } = {}) => {
      if (cancelled && journal.has(jobId)) this.reportStop(runner, jobId, [...journal.get(jobId).commands]);
      held.delete(jobId);
      journal.delete(jobId);
    };
    if (message.type === "drop") drop(message.jobId, { cancelled: !!message.cancelled });
    else if (message.type === "welcome")
      for (const jobId of [...journal.keys()]) message.jobIds.includes(jobId) || drop(jobId);
    else {
      const { job, fence, inherited } = message;
      if (!journal.has(job.id)) journal.set(job.id, { commands: [], result: null });
      const working = held.has(job.id);
      held.set(job.id, Object.assign(held.get(job.id) ?? { job, inherited }, { fence }));
      if (journal.get(job.id).result) this.report(runner, held.get(job.id));
      else if (!working) this.work(runner, held.get(job.id));
    }
  }

  work(runner, lease) {
    const { world, truth } = this;
    const { job } = lease;
    const entry = runner.journal.get(job.id);
    const later = (step) => world.after(1 + world.random.below(800), () => runner.held.get(job.id) === lease && step());
    const finish = (result) => {
      entry.result = result;
      this.report(runner, lease);
    };
    if (job.kind !== "commands") {
      const outcome = () => Number(world.random() < 0.3);
      const results = {
        research: researched,
        agent: () => agentRan(outcome()),
        verify: () => checked(`tree${world.random.below(3)}`, outcome(), { protocol: 3 }),
        prove: () => (outcome() ? { kind: "error", message: "No room." } : proved(job.tree)),
        cleanup: () => ({ kind: "cleanup" }),
      };
      if (job.kind === "verify") later(() => this.leaveFolder(runner, lease));
      return later(() => finish(results[job.kind]()));
    }
    const at = entry.commands.length;
    const command = job.commands[at];
    if (!command) return finish({ kind: "commands", commands: entry.commands });
    const inDoubt = lease.inherited && job.commands.slice(at).find(({ retry }) => !retry);
    if (inDoubt || (!command.retry && entry.started === at))
      return finish({
        kind: "commands",
        commands: [...entry.commands, ran((inDoubt || command).label, null, "interrupted")],
      });
    // A journal that cannot be written stops the job before its next command.
    if (world.fault()) return finish({ kind: "error", message: "No space.", commands: entry.commands });
    // A command marked retry may run once for each job and journal. Any other runs once in all, through cancels and
    // resumes, unless the caller was told that it may have run.
    const [runId] = job.id.split(".");
    const name = command.retry ? `${job.id} ${at} ${runner.journalId}` : `${runId} ${command.label}`;
    const wasWarned = this.run(runId).life.object.run.steps.some(({ summary }) => summary.includes("cut off"));
    assert(!truth.finished.has(name) || (wasWarned && !command.retry), "a finished command ran again");
    entry.started = at;
    later(() => {
      truth.finished.add(name);
      entry.commands.push(ran(command.label));
      this.work(runner, lease);
    });
  }

  reportStop({ connection, journalId }, jobId, commands) {
    const arrive = () => {
      if (!this.checkout.life.object.isSoleHolderOfStopped(jobId, journalId)) return;
      this.enter(jobId.split(".")[0], (host) => host.apply({ type: "stopped", jobId, commands }));
    };
    if (connection.open) this.world.send(arrive);
  }

  leaveFolder({ connection }, { job, fence }) {
    const arrive = () =>
      this.tell((queue, runners) => (queue.holdsLease(job.id, fence) ? queue.leaveFolder(job.id, runners) : []));
    if (connection.open) this.world.send(arrive);
  }

  report(runner, { job, fence }) {
    const { connection } = runner;
    const { result } = runner.journal.get(job.id);
    const lost = () => this.hangUp(connection);
    const arrive = () => {
      if (!this.checkout.life.object.holdsLease(job.id, fence)) return;
      assert.equal(fence, this.truth.newestFence.get(job.id), "a stale runner's result was taken");
      const event = { type: "reported", jobId: job.id, runner: "r", result };
      const ask = (answer, fail) => {
        const entered = this.enter(job.id.split(".")[0], (host) => host.report(event));
        return entered ? answer(entered.value) : fail();
      };
      this.world
        .request(ask)
        .then((desired) => desired && this.tell((queue, runners) => queue.update(desired, runners)), lost);
    };
    if (connection.open) this.world.send(arrive, lost);
  }

  /** Runners are killed, and cut off until their leases expire and another machine takes over. */
  harassRunner(runner) {
    const { world } = this;
    if (!world.stormy) return;
    let current = runner;
    const [killed, cutOff] = [world.fault(), world.fault()];
    if (killed) {
      runner.held = new Map();
      this.hangUp(runner.connection);
    } else if (cutOff) {
      runner.retired = true;
      this.connections.delete(runner.seat);
      // The alarm that ends a lease fires again if the object died in it.
      while (!this.tell((queue, runners) => queue.expire(runner.seat, runners)));
      // Nobody replaces a dedicated runner: the standing one takes its run over.
      if (runner.seat !== this.product.STANDING) return;
      current = newRunner(runner.seat, `${runner.journalId}+`);
      this.connect(current);
    }
    world.after(world.random.below(world.now < 6000 ? 1000 : 30_000), () => this.harassRunner(current));
  }

  /** A caller repeats what it asked until it hears an answer. */
  ask(id, work) {
    const handle = (answer, fail) => {
      let entered;
      try {
        entered = this.enter(id, (host) => [work(host), host.run][1]);
      } catch (error) {
        if (error.code !== "conflict") throw error;
        entered = { value: this.run(id).life.object.run };
      }
      if (entered) answer(entered.value);
      else fail();
    };
    return this.world.request(handle).then(
      (run) => this.truth.acknowledged.set(id, run.version) && run,
      () => this.ask(id, work),
    );
  }

  async caller(id) {
    const { world, product } = this;
    const { random } = world;
    const mode = random.pick(["commands", "commands", "guided", "autonomous"]);
    const commands =
      mode === "commands" ? [1, 2].map((n) => ({ label: `c${n}`, command: "c", retry: random() < 0.4 })) : [];
    const dogfood = random() < 0.3 ? { scenarioId: "s", prompt: "p", toolName: "t" } : undefined;
    const request = product.RunRequest.parse({
      goal: "g",
      mode,
      maxAttempts: 2,
      implementation: { commands },
      research: { findings: [] },
      dogfood,
    });
    const given = {
      id,
      workspace: "w",
      grant: { id: "g", name: "g" },
      request,
      checkout: "c",
      folder: null,
      recalled: { learnings: [], risks: [] },
      precedents: { cleared: [], acceptances: [] },
    };
    let run = await this.ask(id, (host) => host.run || host.start(given, ""));
    for (let turns = random.below(6); turns > 0; turns--) {
      await new Promise((resolve) => world.after(random.below(random.pick([1500, 4000])), resolve));
      const { tool, arguments: { stage, attempt } = {} } = product.nextOf(run) ?? {};
      const events = {
        submit_delivery_stage: { type: "submitted", stage, account: {} },
        resume_delivery_run: { type: "resumed" },
      };
      const event = random() < 0.2 ? { type: "cancelled" } : events[tool];
      run = await this.ask(id, (host) => event && host.apply({ ...event, by: "g", attempt }));
    }
  }

  check(id) {
    const { object: host } = this.run(id).life;
    const { run } = host;
    assert(run.version >= this.truth.acknowledged.get(id), "an acknowledged change was lost");
    assert(
      run.endedAt !== null || (run.status === "waiting" && this.product.nextOf(run).party === "caller"),
      `a run is stuck ${run.status}`,
    );
    assert.equal(run.cleanup, null, "a worktree was never removed");
    let previous = null;
    const facts = host.receipts().map(({ payload }, index) => {
      const { predicate } = JSON.parse(payload);
      assert.deepEqual([predicate.index, predicate.previous], [index, previous], "the chain is broken");
      previous = createHash("sha256").update(payload).digest("hex");
      if (predicate.kind === "seal") assert(this.announced.has(`${id} ${index + 1}`), "an ending was never announced");
      return predicate;
    });
    assert.equal(facts.length, run.receiptsIssued, "the chain is broken");
    assert.equal(facts.at(-1)?.kind === "seal", run.endedAt !== null, "the chain is not sealed");
    assert.equal(this.listed.get(id)?.version, run.version, "the list did not catch up");
    return run.status;
  }
}

/** Throws if an invariant breaks. Gives the status in which each run came to rest. */
export async function simulate(product, seed) {
  const schedule = new Schedule(product, seed);
  const ids = ["run_a", "run_b"].slice(seed % 3 ? 1 : 0);
  for (const seat of [product.STANDING, ...(seed % 4 ? [] : ["run_b"])]) {
    const runner = newRunner(seat, `journal of ${seat}`);
    schedule.connect(runner);
    schedule.harassRunner(runner);
  }
  const callers = ids.map((id) => schedule.caller(id));
  await schedule.world.run(STORM_MS);
  await Promise.all(callers);
  return ids.map((id) => schedule.check(id));
}
