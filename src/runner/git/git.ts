import { spawn } from "node:child_process";
import { realpathSync } from "node:fs";
import { basename } from "node:path";
import { Problem } from "../../platform/errors.ts";
import { duration } from "../../platform/text.ts";
import { setDeadline } from "../deadline.ts";

/** Variables that would point git at another repository, as they do inside a git hook. */
export const GIT_LOCATION =
  /^GIT_(DIR|WORK_TREE|INDEX_FILE|COMMON_DIR|PREFIX|OBJECT_DIRECTORY|ALTERNATE_OBJECT_DIRECTORIES)$/;

/**
 * Turns off the user's hooks, fsmonitor, submodule recursion and auto-gc. `run` also turns off replace refs, so that
 * none can stand in for the base.
 */
const SETTINGS = ["core.hooksPath=/dev/null", "core.fsmonitor=false", "submodule.recurse=false", "gc.auto=0"];

const DEFAULT_TIMEOUT_MS = 120_000;

/** The timeout for a git command: a fifth of that for the project's commands, and at least 10 s. */
export const gitTimeoutFor = (commandTimeoutMs: number) => Math.max(commandTimeoutMs / 5, 10_000);

export interface GitSettings {
  env?: Record<string, string>;
  signal?: AbortSignal;
  timeoutMs?: number;
  /** Settings, as `key=value`, that outrank the user's. */
  config?: string[];
}

interface Call {
  input?: string | Buffer;
}

/** The error for a git command that exited with a failure, as opposed to timing out or being cancelled. */
export class GitFailure extends Problem {
  constructor(args: string[], stderr: string) {
    super("invalid", `git ${args.join(" ")} failed: ${stderr}`);
  }
}

/** Runs git in one folder. On timeout or cancellation, a command is killed with any filters that it started. */
export class Git {
  constructor(
    readonly dir: string,
    readonly settings: GitSettings = {},
  ) {}

  with({ dir = this.dir, env, config = [], ...more }: GitSettings & { dir?: string }): Git {
    const merged = { env: { ...this.settings.env, ...env }, config: [...(this.settings.config ?? []), ...config] };
    return new Git(dir, { ...this.settings, ...more, ...merged });
  }

  /** Runs git and returns its exit code without throwing, for commands whose exit code is an answer. */
  async run(args: string[], { input }: Call = {}): Promise<{ exitCode: number; stdout: Buffer; stderr: string }> {
    const { env, config = [], signal, timeoutMs = DEFAULT_TIMEOUT_MS } = this.settings;
    signal?.throwIfAborted();
    const inherited = Object.entries(process.env).filter(([name]) => !GIT_LOCATION.test(name));
    const settings = [...SETTINGS, ...config].flatMap((setting) => ["-c", setting]);
    const child = spawn("git", ["-C", this.dir, "--no-replace-objects", ...settings, ...args], {
      env: { ...Object.fromEntries(inherited), GIT_TERMINAL_PROMPT: "0", GIT_OPTIONAL_LOCKS: "0", ...env },
      detached: true,
    });
    const [stdout, stderr]: [Buffer[], Buffer[]] = [[], []];
    child.stdout.on("data", (data) => stdout.push(data));
    child.stderr.on("data", (data) => stderr.push(data));
    child.stdin.on("error", () => {}).end(input);

    let timedOut = false;
    const stop = () => {
      child.stdout.destroy();
      child.stderr.destroy();
      try {
        process.kill(-(child.pid as number), "SIGKILL");
      } catch {
        // It has already gone.
      }
    };
    const clearDeadline = setDeadline(timeoutMs, () => {
      timedOut = true;
      stop();
    });
    signal?.addEventListener("abort", stop);
    const exitCode = await new Promise<number | null>((resolve, reject) => {
      child.once("close", resolve).once("error", (error) => {
        reject(new Problem("invalid", `git cannot be started (${error.message}). Install it, and put it on PATH.`));
      });
    }).finally(() => {
      clearDeadline();
      signal?.removeEventListener("abort", stop);
    });
    signal?.throwIfAborted();
    if (timedOut) {
      const advice = "Look for a filter in .gitattributes that hangs, or raise timeoutMs in waybill.json.";
      throw new Problem("invalid", `git ${args.join(" ")} timed out after ${duration(timeoutMs)}. ${advice}`);
    }
    return {
      exitCode: exitCode ?? 128,
      stdout: Buffer.concat(stdout),
      stderr: Buffer.concat(stderr).toString().trim(),
    };
  }

  async bytes(args: string[], call?: Call): Promise<Buffer> {
    const { exitCode, stdout, stderr } = await this.run(args, call);
    if (exitCode === 0) return stdout;
    throw new GitFailure(args, stderr);
  }

  async text(args: string[], call?: Call): Promise<string> {
    return (await this.bytes(args, call)).toString().replace(/\n+$/, "");
  }

  /** Runs a command that has -z, and splits its output at the NULs. */
  async list(args: string[], call?: Call): Promise<string[]> {
    return (await this.bytes(args, call)).toString().split("\0").filter(Boolean);
  }

  /** Commits a tree with Waybill as its author, whether or not the user has configured a git identity. */
  commitTree(tree: string, parent: string | null, message: string): Promise<string> {
    const identity = ["-c", "user.name=Waybill", "-c", "user.email=waybill@localhost"];
    return this.text([...identity, "commit-tree", "--no-gpg-sign", ...(parent ? ["-p", parent] : []), tree], {
      input: message,
    });
  }
}

export const notInRepository = (path: string, detail: string) =>
  new Problem("invalid", `${path} is not in a git repository. Run this in one.\n${detail}`);

export async function repositoryRoot(path: string): Promise<string> {
  const { exitCode, stdout, stderr } = await new Git(path).run(["rev-parse", "--show-toplevel"]);
  if (exitCode !== 0) throw notInRepository(path, stderr);
  return realpathSync(stdout.toString().slice(0, -1));
}

/** A checkout's default name: a slug of its folder's name. */
export const checkoutName = (root: string) =>
  basename(root)
    .normalize("NFKD")
    .replace(/\p{M}/gu, "")
    .replace(/[^\w.-]+/g, "-")
    .replace(/^[^A-Za-z0-9]+|-+$/g, "")
    .slice(0, 64) || "checkout";
