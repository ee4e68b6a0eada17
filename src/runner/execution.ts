import { randomUUID } from "node:crypto";
import { closeSync, openSync, realpathSync, statSync, writeSync } from "node:fs";
import { resolve, sep } from "node:path";
import { setImmediate } from "node:timers/promises";
import { maskSecrets } from "../platform/secrets.ts";
import { clip, clipMiddle, isErrorLine } from "../platform/text.ts";
import { checkAllowed } from "../protocol/allow.ts";
import type { Config } from "../protocol/config.ts";
import { type CommandResult, succeeded } from "../protocol/evidence.ts";
import type { JobOf } from "../protocol/jobs.ts";
import type { Command } from "../protocol/work.ts";
import { Capture } from "./capture.ts";
import type { Repository } from "./git/repository.ts";
import type { Journal } from "./journal.ts";
import type { KeyedMutex } from "./keyed-mutex.ts";
import { type Launch, launch } from "./process.ts";

/** The settings that all of a runner's jobs share. */
export interface RunnerSettings {
  /** The worktree that the runner was started for. A job may name another of the same repository. */
  repository: Repository;
  machine: string;
  /** The runner's own folder, outside the repository. */
  home: string;
  journalId: string;
  allowAny: boolean;
  /** The environment that commands inherit. Checks get less: see `checkEnvironment`. */
  env: NodeJS.ProcessEnv;
  secrets: string[];
  /** Whether the server is on this machine. */
  isLocal: boolean;
  /** Runs the passes of each folder one at a time, since its tests may share a port or a database. */
  passes: KeyedMutex;
}

export interface Spec extends Command, Pick<Launch, "isOverMemory"> {
  timeoutMs: number;
  /** Returns the argv and working folder, or the reason for refusing. Called only if the command is about to run. */
  place(): { words: string[]; dir: string } | { refusal: string };
  stdin?: string;
  /** Laid over the runner's environment. A variable that is undefined here is removed. */
  env?: NodeJS.ProcessEnv;
  /** A file for all of its standard output, whole and unmasked. */
  stdoutFile?: string;
  /** Tags the command's processes, so that the caller can kill any that it leaves behind. */
  marker?: string;
  /** Keeps the command's output out of the run's output. */
  quiet?: boolean;
}

const EXCERPT_LENGTH = 1500;
/** The most excerpts for one job. Only the first failures are ever shown, and a result has to stay small. */
const MOST_EXCERPTS = 10;

/** The start and end of an output, preceded by its first error line if that would be cut out. */
function excerptOf(output: string): string {
  const ends = clipMiddle(output, EXCERPT_LENGTH);
  const error = output.split("\n").find(isErrorLine);
  return error && !ends.includes(error) ? `${clip(error, 400)}\n${clipMiddle(output, EXCERPT_LENGTH - 400)}` : ends;
}

/** Begins the journal's keys for the commands of a `commands` job. */
export const WORK_COMMAND = "command-";

/** The results of a `commands` job's commands, as far as they have ended. */
export function endedCommands(journal: Journal): CommandResult[] {
  const results: CommandResult[] = [];
  for (;;) {
    const result = journal.get<CommandResult>(`${WORK_COMMAND}${results.length + 1}`);
    if (!result) return results;
    results.push(result);
  }
}

const inShell = (command: string) => ["/bin/sh", "-c", command];

function directoryInside(root: string, cwd: string): string | null {
  try {
    const real = realpathSync(resolve(root, cwd));
    return (real + sep).startsWith(realpathSync(root) + sep) && statSync(real).isDirectory() ? real : null;
  } catch {
    return null;
  }
}

/** One job being carried out. Commands are named by keys that are the same on every replay. */
export class Execution {
  #excerpts = 0;

  constructor(
    readonly settings: RunnerSettings,
    readonly jobId: string,
    readonly journal: Journal,
    private readonly control: {
      signal: AbortSignal;
      inherited: boolean;
      onOutput(): void;
      leaveFolder(): void;
      /** Runs one command's work, tracked so that shutdown can wait for it. Never resolves once shutdown has begun. */
      turn<Result>(work: () => Promise<Result>): Promise<Result>;
    },
  ) {}

  get signal(): AbortSignal {
    return this.control.signal;
  }

  #commandId = (key: string) => `${this.jobId.split(".")[1]}.${key}`;

  /** The kept output of a command that ran in this job. */
  outputOf(key: string): string {
    return this.journal.chunks.map((chunk) => (chunk.commandId === this.#commandId(key) ? chunk.text : "")).join("");
  }

  /** Releases the user's folder to the next run. This job must run nothing in it afterwards. */
  leaveFolder(): void {
    this.control.leaveFolder();
  }

  /** Adds a line of Waybill's own to the run's output, once. */
  note(label: string, key: string, line: string): void {
    const commandId = this.#commandId(label);
    const id = `${this.settings.journalId}.${commandId}.${key}`;
    if (this.journal.chunks.some((chunk) => chunk.id === id)) return;
    this.journal.output({
      id,
      commandId,
      label,
      stream: "stdout",
      text: `${maskSecrets(line, this.settings.secrets)}\n`,
    });
    this.control.onOutput();
  }

  /** Runs a command from waybill.json in a shell. These are the repository's own, and are safe to repeat. */
  runProjectCommand(key: string, dir: string, spec: Omit<Spec, "place">): Promise<CommandResult> {
    return this.#run(key, { ...spec, retry: true, place: () => ({ words: inShell(spec.command), dir }) });
  }

  /** Runs a caller's commands in order, and stops after one that was interrupted. */
  async runCallerCommands(
    prefix: string,
    root: string,
    config: Config,
    { commands, stopOnFailure = false }: { commands: Command[]; stopOnFailure?: boolean },
  ) {
    const results: CommandResult[] = [];
    for (const [at, command] of commands.entries()) {
      const place: Spec["place"] = () => {
        const dir = directoryInside(root, command.cwd ?? ".");
        if (!dir) return { refusal: `Its cwd, ${command.cwd}, is not a folder inside the repository.` };
        return {
          dir,
          ...(this.settings.allowAny
            ? { words: inShell(command.command) }
            : checkAllowed(config.allow, command.command)),
        };
      };
      // A cancel that has already arrived is read first.
      await setImmediate();
      const timeoutMs = command.timeoutMs ?? config.timeoutMs;
      const result = await this.#run(`${prefix}${at + 1}`, { ...command, timeoutMs, place });
      results.push(result);
      if (result.outcome === "interrupted" || (stopOnFailure && !succeeded(result))) break;
    }
    return results;
  }

  /**
   * The result of a job of which another runner may have run any command, unless all may be repeated. Nothing is
   * started, since a failure before the command in doubt would hide the doubt from a resume.
   */
  inDoubt(commands: JobOf<"commands">["commands"]): CommandResult[] | null {
    if (!this.control.inherited && !this.journal.isUnreadable) return null;
    const ended = endedCommands(this.journal);
    const at = commands.findIndex(({ retry }, at) => !retry && at >= ended.length);
    const command = commands[at];
    return command
      ? [...ended, { ...this.#unseen(`${WORK_COMMAND}${at + 1}`, command), outcome: "interrupted" }]
      : null;
  }

  #unseen(key: string, { label, command, cwd = ".", phase }: Pick<Spec, "label" | "command" | "cwd" | "phase">) {
    const named = { id: this.#commandId(key), label, command, cwd, phase: phase ?? null };
    return { ...named, exitCode: null, signal: null, durationMs: null, stdout: null, stderr: null };
  }

  #run(key: string, spec: Spec): Promise<CommandResult> {
    const { journal, control } = this;
    control.signal.throwIfAborted();
    const unseen = this.#unseen(key, spec);
    const attempt = async (): Promise<CommandResult> => {
      if (!spec.retry && (journal.unfinished.has(key) || journal.isUnreadable || control.inherited))
        return { ...unseen, outcome: "interrupted" };
      const place = spec.place();
      if ("refusal" in place) return { ...unseen, outcome: "refused", excerpt: place.refusal };
      return { ...unseen, ...(await this.#observe(key, spec, place)) };
    };
    return control.turn(() => journal.once(key, attempt));
  }

  async #observe(key: string, spec: Spec, { words, dir }: { words: string[]; dir: string }) {
    const { journal, control, settings } = this;
    const emit = (stream: "stdout" | "stderr", text: string) => {
      if (spec.quiet) return;
      const id = `${settings.journalId}.${this.#commandId(key)}.${journal.chunks.length}`;
      journal.output({ id, commandId: this.#commandId(key), label: spec.label, stream, text });
      control.onOutput();
    };
    const capture = (stream: "stdout" | "stderr") => new Capture(settings.secrets, (text) => emit(stream, text));
    const [stdout, stderr] = [capture("stdout"), capture("stderr")];
    const marker = spec.marker ?? randomUUID();
    journal.started(key, marker);
    const copy = spec.stdoutFile ? openSync(spec.stdoutFile, "w", 0o600) : null;
    const began = performance.now();
    const { timedOut, ...exit } = await launch({
      words,
      cwd: dir,
      env: { ...settings.env, ...spec.env, PWD: dir },
      marker,
      stdin: spec.stdin,
      timeoutMs: spec.timeoutMs,
      isOverMemory: spec.isOverMemory,
      signal: control.signal,
      stdout(data) {
        stdout.write(data);
        if (copy !== null) writeSync(copy, data);
      },
      stderr: (data) => stderr.write(data),
    }).finally(() => copy !== null && closeSync(copy));
    const digests = { stdout: stdout.end(), stderr: stderr.end() };
    // A command that was stopped from outside has no result, unless it had just succeeded.
    if (control.signal.aborted && exit.exitCode !== 0) {
      emit("stderr", "\n[… stopped here, before it had ended …]\n");
      control.signal.throwIfAborted();
    }
    const excerpt =
      exit.exitCode !== 0 && (spec.quiet || this.#excerpts++ < MOST_EXCERPTS)
        ? excerptOf(`${stdout.text}\n${stderr.text}`.trim())
        : undefined;
    const outcome = timedOut ? ("timed_out" as const) : ("exited" as const);
    return { outcome, ...exit, durationMs: Math.round(performance.now() - began), ...digests, excerpt };
  }
}
