import { randomUUID } from "node:crypto";
import { existsSync, mkdtempSync, realpathSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { sha256 } from "../../platform/crypto.ts";
import type { Config } from "../../protocol/config.ts";
import { type CommandResult, succeeded } from "../../protocol/evidence.ts";
import { digestOfCopies } from "../environment/copied.ts";
import { toolsDigest } from "../environment/tools.ts";
import { checkEnvironment } from "../environment/variables.ts";
import type { Spec as CommandSpec, Execution } from "../execution.ts";
import type { Repository } from "../git/repository.ts";
import { endLeftovers, lingers, now } from "../process.ts";
import { Contents } from "./contents.ts";
import { emptyFolder } from "./files.ts";
import { forgetManifest, Installation, readManifest, saveManifest, touchedSinceInstall } from "./installation.ts";
import { removeOldScratch } from "./legacy.ts";
import { PassEnvironment } from "./pass-environment.ts";
import { digestOfReads, installerSettings, lockfilesOf, watchReads } from "./setup-inputs.ts";
import { type OpenPass, Slot } from "./slots.ts";
import { TrackedFiles } from "./tracked-files.ts";

type Spec = Pick<CommandSpec, "label" | "command" | "timeoutMs" | "isOverMemory" | "stdoutFile" | "quiet">;

/** A folder in which a job runs its passes, one after another. Nothing that one pass does reaches the next. */
export class Scratch {
  readonly dir: string;
  /** A folder beside `dir` for the job's own files. Emptied by `prepare`, unless it resumes. */
  readonly privateDir: string;
  /**
   * Whether `prepare` found the pass as a crash left it, with all that its earlier commands wrote. If not, the holder
   * must run every command of the pass, whatever its journal says.
   */
  resumed = false;
  #current: { pass: OpenPass; checkout: TrackedFiles; environment: PassEnvironment } | undefined;
  #released = false;

  private constructor(
    private readonly execution: Execution,
    private readonly repository: Repository,
    private readonly holder: string,
    private readonly slot: Slot,
  ) {
    this.dir = slot.dir;
    this.privateDir = join(slot.records, "private");
  }

  /** Takes a free slot. A job that is replayed from its journal gets its old one, if nobody has used that since. */
  static async take(execution: Execution, repository: Repository): Promise<Scratch> {
    const holder = await execution.journal.once("scratch holder", () => randomUUID());
    await removeOldScratch(repository);
    return new Scratch(execution, repository, holder, Slot.take(repository, holder));
  }

  /**
   * Makes `dir` hold exactly `tree`, beside what `setup` made and `copy` names. Gives the result of `setup`, or null if
   * it had no need to run. `key` names the pass within its job; a replayed job gives the same key again.
   */
  async prepare(key: string, { base, config }: { base: string; config: Config }, tree: string) {
    const { execution, repository, slot, holder } = this;
    const { journal } = execution;
    const id = `${holder} ${key} ${tree}`;
    const left = slot.pass;
    this.resumed = !this.#current && left?.prepared?.id === id && existsSync(left.tmpDir);
    if (left?.prepared && this.resumed) {
      for (const marker of journal.unfinished.values()) await endLeftovers(marker);
      this.#enter(left, await TrackedFiles.plan(repository, slot, tree), config);
      return left.prepared.setup;
    }

    const setupKey = `${key}-setup`;
    journal.forget((name) => name === setupKey);
    await slot.endPass();
    const tmpDir = realpathSync(mkdtempSync(join(tmpdir(), "wb-")));
    const pass: OpenPass = { holder, marker: randomUUID(), began: now(), tmpDir };
    slot.notePass(pass);
    emptyFolder(this.privateDir);
    const { setup, manifest } = await this.#populate(pass, setupKey, { base, config }, tree);
    pass.prepared = { id, setup, linksOut: manifest?.linksOut ?? [] };
    slot.notePass(pass);
    return setup;
  }

  #enter(pass: OpenPass, checkout: TrackedFiles, config: Config): void {
    const { settings } = this.execution;
    const environment = new PassEnvironment(
      this.repository,
      config,
      settings.env,
      checkout,
      pass.tmpDir,
      this.slot.records,
    );
    this.#current = { pass, checkout, environment };
  }

  async #populate(pass: OpenPass, setupKey: string, { base, config }: { base: string; config: Config }, tree: string) {
    const { repository, slot } = this;
    const { dir, records } = slot;
    const touching = config.setup ? touchedSinceInstall(dir, records) : null;
    const contents = await Contents.plan(repository, slot, config, tree);
    const { checkout } = contents;
    const { layout } = checkout;
    this.#enter(pass, checkout, config);
    const inputsKey = () => {
      const { env } = checkEnvironment(config, this.execution.settings.env);
      const machine = [toolsDigest(repository, config, env), installerSettings(config, env)];
      const submodules = [[...layout.submodules], layout.layers.map(({ prefix }) => prefix)];
      const files = [lockfilesOf(layout.files), submodules, digestOfCopies(contents.copies.files)];
      return sha256(JSON.stringify([config.setup, config.protect, machine, files]));
    };

    const stored = config.setup ? readManifest(records) : null;
    if (stored && stored.key === inputsKey() && stored.readsDigest === digestOfReads(layout, stored.reads)) {
      const installation = new Installation(dir, stored, await touching);
      const present = contents.sweep(installation);
      if (installation.isWhole()) {
        installation.saveStamps(records);
        await contents.fill(base, present, stored);
        return { setup: null, manifest: stored };
      }
    }

    await touching;
    forgetManifest(records);
    await contents.fill(base, contents.sweep());
    if (!config.setup) return { setup: null };
    const reads = watchReads(checkout, config.setup, this.privateDir);
    emptyFolder(this.privateDir);
    const spec = { label: "setup", command: config.setup, timeoutMs: config.timeoutMs };
    const setup = await this.#run(setupKey, spec, this.#open.environment.forSetup());
    if (!succeeded(setup)) return { setup };

    // A server that `setup` started ends with this pass, so the next pass has to start its own.
    const startedServer = await lingers(pass.marker);
    // The key is made anew, since `setup` may have installed tools.
    const { manifest, present } = contents.recordInstall(inputsKey(), reads());
    if (!startedServer) saveManifest(records, manifest);
    await contents.fill(base, present, manifest);
    return { setup, manifest };
  }

  get #open() {
    if (!this.#current) throw new Error("Scratch is not prepared.");
    return this.#current;
  }

  #run(key: string, spec: Spec, env: NodeJS.ProcessEnv): Promise<CommandResult> {
    const unset = Object.fromEntries(Object.keys(this.execution.settings.env).map((name) => [name, undefined]));
    const marker = `${this.#open.pass.marker}.${randomUUID()}`;
    return this.execution.runProjectCommand(key, this.dir, { ...spec, marker, env: { ...unset, ...env } });
  }

  /** Runs a command of waybill.json, with the checks' environment. */
  run(key: string, spec: Spec): Promise<CommandResult> {
    return this.#run(key, spec, this.#open.environment.forCheck(spec.command));
  }

  /** The tracked files that differ from the tree now. */
  altered(): Promise<string[]> {
    return this.#open.checkout.altered();
  }

  /** A path outside scratch from which the checks may load the project's code. */
  foreignCode(): Promise<string | undefined> {
    const { pass, environment } = this.#open;
    return environment.foreignCode(pass.prepared?.linksOut ?? []);
  }

  /** Ends every process that the passes left, and frees the slot. */
  async release(): Promise<void> {
    if (this.#released) return;
    this.#released = true;
    this.#current = undefined;
    try {
      await this.slot.endPass();
    } finally {
      this.slot.lock.release();
    }
    await Slot.evictIdle(this.repository);
  }
}
