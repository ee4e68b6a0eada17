import { realpathSync } from "node:fs";
import { basename, resolve } from "node:path";
import { Problem } from "../../platform/errors.ts";
import { Launcher } from "../launcher.ts";

/** Variables that would point git at another repository, as they do inside a git hook. */
export const GIT_LOCATION = /^GIT_(DIR|WORK_TREE|INDEX_FILE|COMMON_DIR|PREFIX|OBJECT_DIRECTORY)$/;

const launcher = new Launcher(
  Object.fromEntries(Object.entries(process.env).filter(([name]) => !GIT_LOCATION.test(name))),
);

/** No hook of the user's runs for Waybill's bookkeeping, and no replace ref stands in for the base. */
const SETTINGS = ["--no-replace-objects", "-c", "core.hooksPath=/dev/null", "-c", "core.fsmonitor=false"];

export interface GitOptions {
  input?: string | Buffer;
  env?: Record<string, string>;
}

export async function gitBytes(cwd: string, args: string[], { input, env }: GitOptions = {}): Promise<Buffer> {
  const words = ["git", "-C", resolve(cwd), ...SETTINGS, ...args];
  const { exitCode, stdout, stderr } = await launcher.run(words, { input, env });
  if (exitCode === 0) return stdout;
  throw new Problem("invalid", `git ${args.join(" ")} failed: ${stderr.toString().trim()}`);
}

export const git = async (cwd: string, args: string[], options?: GitOptions) =>
  (await gitBytes(cwd, args, options)).toString().trimEnd();

/** For commands run with -z. */
export const gitList = async (cwd: string, args: string[], options?: GitOptions) =>
  (await gitBytes(cwd, args, options)).toString().split("\0").filter(Boolean);

export async function repositoryRoot(path: string): Promise<string> {
  const root = await git(path, ["rev-parse", "--show-toplevel"]).catch((error: Error) => {
    throw new Problem(
      "invalid",
      `${path} is not in a git repository. Run this in one, or pass --repo.\n${error.message}`,
    );
  });
  return realpathSync(root);
}

/** Commits that Waybill makes carry its name, whether or not the user has told git theirs. */
export const commitTree = (cwd: string, tree: string, parent: string, message: string) =>
  git(
    cwd,
    [
      "-c",
      "user.name=Waybill",
      "-c",
      "user.email=waybill@localhost",
      "commit-tree",
      "--no-gpg-sign",
      "-p",
      parent,
      tree,
    ],
    {
      input: message,
    },
  );

/** The name a checkout has unless it is given one: its folder's. */
export const checkoutName = (root: string) =>
  basename(root)
    .normalize("NFKD")
    .replace(/\p{M}/gu, "")
    .replace(/[^\w.-]+/g, "-")
    .replace(/^[^A-Za-z0-9]+|-+$/g, "")
    .slice(0, 64) || "checkout";
