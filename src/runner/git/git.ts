import { spawn } from "node:child_process";
import { realpathSync } from "node:fs";
import { basename } from "node:path";
import { Problem } from "../../platform/errors.ts";
import { duration } from "../../platform/text.ts";

/** Variables that would point git at another repository, as they do inside a git hook. */
export const GIT_LOCATION =
  /^GIT_(DIR|WORK_TREE|INDEX_FILE|COMMON_DIR|PREFIX|OBJECT_DIRECTORY|ALTERNATE_OBJECT_DIRECTORIES)$/;

/** No hook of the user's runs for Waybill's bookkeeping, no replace ref stands in for the base, and nothing recurses. */
const SETTINGS = ["core.hooksPath=/dev/null", "core.fsmonitor=false", "submodule.recurse=false", "gc.auto=0"];

const DEFAULT_TIMEOUT_MS = 120_000;

/** git's share of the time that one of the project's commands may take. */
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

/** git ran to its end and refused, as opposed to hanging or being cancelled. */
export class GitFailure extends Problem {
  constructor(args: string[], stderr: string) {
    super("invalid", `git ${args.join(" ")} failed: ${stderr}`);
  }
}

/** git in one folder. Every command ends, with the filters that it started, at its timeout or when it is cancelled. */
export class Git {
  constructor(
    readonly dir: string,
    readonly settings: GitSettings = {},
  ) {}

  with({ dir = this.dir, env, config = [], ...more }: GitSettings & { dir?: string }): Git {
    const merged = { env: { ...this.settings.env, ...env }, config: [...(this.settings.config ?? []), ...config] };
    return new Git(dir, { ...this.settings, ...more, ...merged });
  }

  /** For commands whose exit code is an answer. */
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
    const deadline = setTimeout(() => {
      timedOut = true;
      stop();
    }, timeoutMs);
    signal?.addEventListener("abort", stop);
    const exitCode = await new Promise<number | null>((resolve, reject) => {
      child.once("close", resolve).once("error", (error) => {
        reject(new Problem("invalid", `git cannot be started (${error.message}). Install it, and put it on PATH.`));
      });
    }).finally(() => {
      clearTimeout(deadline);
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

  /** For commands run with -z. */
  async list(args: string[], call?: Call): Promise<string[]> {
    return (await this.bytes(args, call)).toString().split("\0").filter(Boolean);
  }

  /** Commits that Waybill makes carry its name, whether or not the user has told git theirs. */
  commitTree(tree: string, parent: string, message: string): Promise<string> {
    const identity = ["-c", "user.name=Waybill", "-c", "user.email=waybill@localhost"];
    return this.text([...identity, "commit-tree", "--no-gpg-sign", "-p", parent, tree], { input: message });
  }
}

export const notInRepository = (path: string, detail: string) =>
  new Problem("invalid", `${path} is not in a git repository. Run this in one.\n${detail}`);

export async function repositoryRoot(path: string): Promise<string> {
  const { exitCode, stdout, stderr } = await new Git(path).run(["rev-parse", "--show-toplevel"]);
  if (exitCode !== 0) throw notInRepository(path, stderr);
  return realpathSync(stdout.toString().slice(0, -1));
}

/** The name a checkout has unless it is given one: its folder's. */
export const checkoutName = (root: string) =>
  basename(root)
    .normalize("NFKD")
    .replace(/\p{M}/gu, "")
    .replace(/[^\w.-]+/g, "-")
    .replace(/^[^A-Za-z0-9]+|-+$/g, "")
    .slice(0, 64) || "checkout";
