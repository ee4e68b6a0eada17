/** A mutex for each key: work under the same key runs one at a time, in order. */
export class KeyedMutex {
  readonly #last = new Map<string, Promise<void>>();

  /** Runs `work` in its turn. It may call `leave` to let the next one begin before it has ended. */
  async run<Result>(queue: string, work: (leave: () => void) => Promise<Result>): Promise<Result> {
    const before = this.#last.get(queue);
    let leave = () => {};
    const left = new Promise<void>((resolve) => {
      leave = resolve;
    });
    this.#last.set(queue, left);
    try {
      await before;
      return await work(leave);
    } finally {
      leave();
      if (this.#last.get(queue) === left) this.#last.delete(queue);
    }
  }
}
