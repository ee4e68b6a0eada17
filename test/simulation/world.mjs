// Time, the network and storage, all driven by one seed.
import { seeded } from "../support/random.mjs";

export class World {
  now = 0;
  /** While true, things go wrong. */
  stormy = true;
  #events = [];

  constructor(seed) {
    this.random = seeded(seed);
    /** Each schedule has its own mix of faults, so that some are nearly calm and others hostile. */
    this.faultRate = this.random.pick([0.02, 0.08, 0.2]);
  }

  fault = () => this.stormy && this.random() < this.faultRate;

  at(time, work) {
    const index = this.#events.findLastIndex((event) => event.time <= time);
    this.#events.splice(index + 1, 0, { time, work });
  }

  after = (delay, work) => this.at(this.now + delay, work);

  /** Delivers late, and so out of order. Under faults it may deliver twice, or not at all. */
  send(deliver, onLost = () => {}) {
    const delay = () => 1 + this.random.below(this.fault() ? 20_000 : 20);
    if (this.fault()) return this.after(delay(), onLost);
    this.after(delay(), deliver);
    if (this.fault()) this.after(delay(), deliver);
  }

  /** A request whose question or answer may be lost. `handle` is given a way to answer, and one to fail. */
  request(handle) {
    return new Promise((resolve, reject) => {
      const lost = () => reject(new Error("lost"));
      this.send(() => handle((value) => this.send(() => resolve(value), lost), lost), lost);
    });
  }

  async run(stormEnds) {
    for (let steps = 0; this.#events.length > 0; steps++) {
      if (steps > 20_000) throw new Error("the schedule never comes to rest");
      const { time, work } = this.#events.shift();
      this.now = Math.max(this.now, time);
      this.stormy = this.now < stormEnds;
      work();
      for (let turn = 0; turn < 12; turn++) await null;
    }
  }
}

/**
 * A Durable Object. Writes commit when something leaves it; any write may be the one at which it dies, and then
 * neither those writes nor anything it meant to say is ever seen.
 */
export class Durable {
  committed = new Map();
  #life;

  constructor(world, construct, onCrash = () => {}) {
    Object.assign(this, { world, construct, onCrash });
  }

  get life() {
    if (this.#life && !this.#life.dead) return this.#life;
    const staged = new Map();
    const write = (key, value) => {
      staged.set(key, value);
      if (life.dead || !this.world.stormy || this.world.random() >= this.world.faultRate / 6) return;
      life.dead = true;
      this.world.after(1, this.onCrash);
    };
    const store = {
      get: (key) => (staged.has(key) ? staged.get(key) : this.committed.get(key)),
      put: write,
      delete: (key) => write(key, undefined),
      list: ({ prefix }) =>
        [...new Map([...this.committed, ...staged])]
          .filter(([key, value]) => key.startsWith(prefix) && value !== undefined)
          .sort(),
    };
    const life = {
      dead: false,
      store,
      /** False if the object died first. */
      commit: () => {
        if (life.dead) return false;
        for (const [key, value] of staged) this.committed.set(key, value);
        staged.clear();
        return true;
      },
    };
    this.#life = life;
    life.object = this.construct(life);
    return life;
  }
}
