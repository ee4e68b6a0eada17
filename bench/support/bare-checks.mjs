import { execFileSync } from "node:child_process";
import { existsSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { timed } from "./measure.mjs";

/** The configuration that `check` will use: the committed one, or what `init` would write. */
async function configOf({ sandbox, dir }) {
  const file = join(dir, "waybill.json");
  const committed = existsSync(file);
  await sandbox.cli(["init"], { cwd: dir });
  const config = JSON.parse(readFileSync(file, "utf8"));
  if (!committed) rmSync(file);
  return config;
}

/** Sets a replay's clone up. Gives a function that times its checks, as a shell runs them there. */
export async function bareChecks(replay) {
  const { checks, setup, knownFailures } = await configOf(replay);
  const env = { ...replay.sandbox.env, CI: "true", PYTHONPATH: "src" };
  const sh = (line) => execFileSync("sh", ["-c", line], { cwd: replay.dir, env, stdio: "ignore" });
  if (setup) sh(setup);
  return () => timed(() => checks.map(({ command }) => sh(knownFailures ? `${command} || true` : command)));
}
