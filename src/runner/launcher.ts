import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { rmSync, writeFileSync } from "node:fs";
import type { Socket } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { quote } from "shlex";

export interface Finished {
  /** Null if the shell was stopped first. */
  exitCode: number | null;
  stdout: Buffer;
  stderr: Buffer;
}

const CODE_LENGTH = 3;

/** What a stream gives up to `mark`, and the exit code that follows the mark. */
function readUntil(stream: Socket, mark: string): Promise<{ bytes: Buffer; exitCode: number | null }> {
  const length = mark.length + CODE_LENGTH;
  const chunks: Buffer[] = [];
  let tail = "";
  return new Promise((resolve) => {
    const finish = (exitCode: number | null) => {
      stream.off("data", onData).off("close", onClose).unref();
      resolve({ bytes: Buffer.concat(chunks).subarray(0, exitCode === null ? undefined : -length), exitCode });
    };
    const onClose = () => finish(null);
    const onData = (data: Buffer) => {
      chunks.push(data);
      tail = (tail + data.subarray(-length).toString("latin1")).slice(-length);
      if (tail.length === length && tail.startsWith(mark)) finish(Number(tail.slice(mark.length)));
    };
    stream.on("data", onData).on("close", onClose).ref();
  });
}

/** A shell that runs one line at a time. While idle it does not keep this process alive, and it ends with it. */
class Shell {
  readonly #stdio: [Socket, Socket, Socket];

  constructor(env: NodeJS.ProcessEnv) {
    const child = spawn("/bin/sh", { cwd: "/", env });
    // A shell that has gone shows in its closed output.
    for (const emitter of [child, child.stdin]) emitter.on("error", () => {});
    child.unref();
    this.#stdio = [child.stdin, child.stdout, child.stderr] as [Socket, Socket, Socket];
    this.#stdio[0].unref();
  }

  get open(): boolean {
    return this.#stdio.every((stream) => !stream.destroyed);
  }

  async run(line: string): Promise<Finished> {
    const [stdin, stdout, stderr] = this.#stdio;
    const mark = randomUUID();
    const ending = `printf ${mark}%0${CODE_LENGTH}d`;
    stdin.write(`${line}; ${ending} $?; ${ending} 0 >&2\n`);
    const [out, err] = await Promise.all([readUntil(stdout, mark), readUntil(stderr, mark)]);
    return { exitCode: out.exitCode, stdout: out.bytes, stderr: err.bytes };
  }
}

/**
 * Starts short-lived programs from shells that it keeps. To fork Node costs more than most git commands do, and a run
 * needs ten of them.
 */
export class Launcher {
  #idle: Shell[] = [];

  constructor(private readonly env: NodeJS.ProcessEnv) {}

  async run(words: string[], { input, env = {} }: { input?: string | Buffer; env?: Record<string, string> }) {
    // The shell's own standard input carries its commands.
    const inputFile = input === undefined ? null : join(tmpdir(), `waybill-input-${randomUUID()}`);
    if (inputFile) writeFileSync(inputFile, input as string | Buffer, { flag: "wx", mode: 0o600 });
    const settings = Object.entries(env).map(([name, value]) => `${name}=${quote(value)}`);
    this.#idle = this.#idle.filter(({ open }) => open);
    const shell = this.#idle.pop() ?? new Shell(this.env);
    const finished = await shell.run(
      [...settings, ...words.map(quote), "<", quote(inputFile ?? "/dev/null")].join(" "),
    );
    this.#idle.push(shell);
    if (inputFile) rmSync(inputFile, { force: true });
    return finished;
  }
}
