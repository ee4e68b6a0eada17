import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { type Lock, tryLock } from "../../local/lock.ts";
import type { CommandResult } from "../../protocol/evidence.ts";
import { listing } from "../environment/worktrees.ts";
import type { Repository } from "../git/repository.ts";
import { type BootTime, endLeftovers, endStrays } from "../process.ts";
import { remove } from "./files.ts";
import { forgetManifest } from "./installation.ts";
import { readRecord, removeRecord, writeRecord } from "./records.ts";

/** How many slots are kept. Idle ones with a higher number are deleted. */
const KEPT_SLOTS = 3;

/** The pass that a slot is in, from the start of `prepare` until the next one, or until the slot is released. */
export interface OpenPass {
  holder: string;
  /** The prefix of the process marker of each of its commands. */
  marker: string;
  began: BootTime;
  tmpDir: string;
  /** Absent until it is prepared. */
  prepared?: { id: string; setup: CommandResult | null; linksOut: string[] };
}

const slotsDir = ({ cache }: Repository) => join(cache, "scratch");
const slotNumbers = (repository: Repository) => listing(slotsDir(repository)).map(Number).filter(Number.isInteger);
const workDir = (records: string) => join(records, "work");

export const scratchFolders = (repository: Repository) =>
  slotNumbers(repository).map((number) => workDir(join(slotsDir(repository), String(number))));

/** A folder for checks, and the records beside it. All runners of a repository share the slots, one holder at a time. */
export class Slot {
  readonly dir: string;

  private constructor(
    readonly records: string,
    readonly lock: Lock,
  ) {
    this.dir = workDir(records);
    mkdirSync(records, { recursive: true, mode: 0o700 });
  }

  static #try(repository: Repository, number: number): Slot | null {
    const records = join(slotsDir(repository), String(number));
    const lock = tryLock(`${records}.lock`);
    return lock && new Slot(records, lock);
  }

  /** Locks the slot in which `holder` left a pass open, or else the first free one, whose caches are the warmest. */
  static take(repository: Repository, holder: string): Slot {
    const own = slotNumbers(repository).find(
      (number) => readRecord<OpenPass>(join(slotsDir(repository), String(number)), "pass")?.holder === holder,
    );
    let slot = own ? Slot.#try(repository, own) : null;
    for (let number = 1; !slot; number++) slot = Slot.#try(repository, number);
    return slot;
  }

  static async evictIdle(repository: Repository): Promise<void> {
    for (const number of slotNumbers(repository)) {
      const slot = number > KEPT_SLOTS && Slot.#try(repository, number);
      if (!slot) continue;
      try {
        await slot.endPass();
        forgetManifest(slot.records);
        remove(slot.records);
      } finally {
        slot.lock.release();
      }
    }
  }

  get pass(): OpenPass | null {
    return readRecord(this.records, "pass");
  }

  notePass(pass: OpenPass): void {
    writeRecord(this.records, "pass", pass);
  }

  /** Ends the open pass and its processes, whoever began it. */
  async endPass(): Promise<void> {
    const { pass } = this;
    if (!pass) return;
    this.notePass({ ...pass, prepared: undefined });
    await endLeftovers(pass.marker);
    await endStrays([this.dir, pass.tmpDir], pass.began);
    remove(pass.tmpDir);
    removeRecord(this.records, "pass");
  }
}
