import { execFile } from "node:child_process";
import { readFileSync } from "node:fs";
import { promisify } from "node:util";
import { expect, onTestFinished, test } from "vitest";
import { npmEnv } from "../support/npm.mjs";
import { ROOT, Sandbox } from "../support/sandbox.mjs";

const NEXT = "--- next block ---";
const run = promisify(execFile);

/** A printed line, in which "…" stands for anything. */
const patternOf = (line) => new RegExp(`^${line.replace(/[$()*+.?[\\\]^{|}]/g, "\\$&").replaceAll("…", ".*")}$`, "m");

test("the tutorial's commands, run as they are written, print what it shows", async () => {
  const sandbox = new Sandbox();
  onTestFinished(() => sandbox.close());
  const page = readFileSync(`${ROOT}docs/tutorial.md`, "utf8");
  const blocks = [...page.matchAll(/```sh\n(.*?)```(?:\s*```text\n(.*?)\n```)?/gs)];
  expect(blocks.filter(([, , shown]) => shown)).toHaveLength(page.split("```text").length - 1);

  sandbox.write("home/.gitconfig", "[user]\nname = Test\nemail = test@example.com\n");
  const PATH = `${sandbox.path("prefix/bin")}:${sandbox.env.PATH}`;
  const env = { ...sandbox.env, ...npmEnv, PATH, npm_config_prefix: sandbox.path("prefix") };
  await run("npm", ["pack", "--pack-destination", sandbox.dir], { cwd: ROOT, env });
  const script = blocks.map(([, commands]) => commands).join(`echo '${NEXT}'\n`);
  const { stdout } = await run("bash", ["-ec", `exec 2>&1\n${script}`], { cwd: sandbox.dir, env });

  const printed = stdout.split(NEXT);
  for (const [at, [, , shown]] of blocks.entries()) {
    for (const line of shown?.split("\n") ?? []) expect(printed[at]).toMatch(patternOf(line));
  }
});
