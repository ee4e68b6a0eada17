import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import type { Command } from "commander";
import { api, type Target } from "../../local/client.ts";
import { findServer } from "../../local/discover.ts";
import { userPath } from "../../local/files.ts";
import type { Caller } from "../../platform/caller.ts";
import { messageOf, Problem } from "../../platform/errors.ts";
import { CONFIG_FILE, type Config } from "../../protocol/config.ts";
import type { Pinned } from "../../protocol/jobs.ts";
import { configAt, locate, parseConfig, pin } from "../../runner/git/base.ts";
import { checkoutName, git, repositoryRoot } from "../../runner/git/git.ts";
import { show } from "../terminal.ts";
import type { CheckoutRow } from "./runner.ts";

interface Finding {
  check: "node" | "git" | "repository" | "config" | "checks" | "server" | "token" | "runner";
  status: "ok" | "warning" | "fault";
  message: string;
  fix?: string;
}

type Check = Finding["check"];
const ok = (check: Check, message: string): Finding => ({ check, status: "ok", message });
const warning = (check: Check, message: string, fix: string): Finding => ({ check, status: "warning", message, fix });
const fault = (check: Check, message: string, fix: string): Finding => ({ check, status: "fault", message, fix });

/** A Problem's first line says what is wrong in its first sentence, and what to do in the rest. */
function faultIn(check: Check, error: unknown): Finding {
  const [message = "", ...rest] = messageOf(error)
    .replace(/\n.*/s, "")
    .split(/(?<=\.) /);
  return fault(check, message, rest.join(" ") || "Fix that, then run `waybill doctor` again.");
}

const examineNode = (): Finding =>
  Number.parseInt(process.versions.node, 10) >= 20
    ? ok("node", process.version)
    : fault("node", `${process.version} is too old.`, "Install Node 20 or later.");

const examineGit = (): Promise<Finding> =>
  git(process.cwd(), ["--version"]).then(
    (version) => ok("git", version),
    () => fault("git", "git cannot be started.", "Install it, and put it on PATH."),
  );

function examineChecks({ checks }: Config): Finding[] {
  if (checks.length === 0) {
    const fix = `Add to ${CONFIG_FILE}: "checks": [{ "name": "test", "command": "…" }]`;
    return [fault("checks", "There are none, so no run can be verified.", fix)];
  }
  return checks.map(({ name, junit }) =>
    junit
      ? ok("checks", `"${name}" reports its tests in ${junit}`)
      : warning(
          "checks",
          `"${name}" has no JUnit report, so vanished tests cannot be seen.`,
          'If it runs tests, have it write one, and name the file in "junit".',
        ),
  );
}

async function examineConfig(root: string, { base, configSource, defaultBranch }: Pinned): Promise<Finding> {
  const commit = `Commit it, so that it is on ${defaultBranch} and this branch starts from there.`;
  if (configSource === "detected")
    return fault("config", `There is no ${CONFIG_FILE}.`, `Run \`waybill init\`. ${commit}`);
  if (configSource === "working_copy") return fault("config", `${CONFIG_FILE} is not in the base commit.`, commit);
  const path = join(root, CONFIG_FILE);
  const working = existsSync(path) ? parseConfig(readFileSync(path), "in the working copy") : null;
  const committed = parseConfig((await configAt(root, base)) as Buffer, `on ${defaultBranch}`);
  return JSON.stringify(working) === JSON.stringify(committed)
    ? ok("config", `${CONFIG_FILE} is valid and on ${defaultBranch}`)
    : warning("config", `${CONFIG_FILE} differs from the base's, which is the one that runs use.`, commit);
}

async function examineRepository(dir: string): Promise<Finding[]> {
  const findings: Finding[] = [];
  try {
    const root = await repositoryRoot(dir);
    const position = await locate(root);
    findings.push(ok("repository", `${root}, default branch ${position.defaultBranch.name}`));
    const pinned = await pin(root, position);
    findings.push(await examineConfig(root, pinned));
    if (pinned.configSource !== "detected") findings.push(...examineChecks(pinned.config));
  } catch (error) {
    const aboutConfig = findings.length > 0 && messageOf(error).includes(CONFIG_FILE);
    findings.push(
      aboutConfig ? fault("config", messageOf(error), "Correct it, and commit it.") : faultIn("repository", error),
    );
  }
  return findings;
}

async function examineRunner(target: Target, root: string): Promise<Finding> {
  const name = checkoutName(root);
  const { checkouts } = await api<{ checkouts: CheckoutRow[] }>(target, "GET", "/api/checkouts");
  const online = checkouts.filter((checkout) => checkout.online).map((checkout) => checkout.name);
  if (online.includes(name)) return ok("runner", `online for checkout "${name}"`);
  const others = online.length ? ` If it is served as ${online.join(" or ")}, pass that to runs as --checkout.` : "";
  return fault("runner", `None is online for checkout "${name}".`, `Run \`waybill runner\` in ${root}.${others}`);
}

async function examineServer(dir: string): Promise<Finding[]> {
  const root = await repositoryRoot(dir).catch(() => null);
  let target: Target;
  try {
    target = await findServer("agent", root ?? dir);
  } catch (error) {
    return [faultIn("server", error)];
  }
  const reached = ok("server", target.url);
  let caller: Caller;
  try {
    caller = await api<Caller>(target, "GET", "/api/whoami");
  } catch (error) {
    if (error instanceof Problem && ["unauthenticated", "forbidden"].includes(error.code)) {
      return [reached, faultIn("token", error)];
    }
    return [fault("server", messageOf(error), "Check WAYBILL_URL, or unset it and run `waybill up`.")];
  }
  const { name, kind, workspace } = caller;
  const described = `"${name}", of kind ${kind}, in workspace ${workspace}`;
  const token = ["agent", "admin"].includes(kind)
    ? ok("token", described)
    : warning("token", `${described}, cannot start runs.`, "For that, set WAYBILL_TOKEN to an agent or admin token.");
  // A runner's token cannot list checkouts.
  if (!root || kind === "runner") return [reached, token];
  return [reached, token, await examineRunner(target, root).catch((error) => faultIn("runner", error))];
}

const describe = ({ status, check, message, fix }: Finding) =>
  `${status.padEnd(9)}${check.padEnd(12)}${message}${fix ? `\n${" ".repeat(21)}${fix}` : ""}`;

export function addDoctor(program: Command): void {
  program
    .command("doctor")
    .description("say what would keep a run here from being verified, and how to fix it")
    .option("--repo <PATH>", "the repository (default: this one)")
    .option("--json")
    .action(async (options: { repo?: string; json?: boolean }) => {
      const dir = userPath(options.repo);
      const hasGit = await examineGit();
      const repository = hasGit.status === "ok" ? await examineRepository(dir) : [];
      const findings = [examineNode(), hasGit, ...repository, ...(await examineServer(dir))];
      const healthy = findings.every(({ status }) => status !== "fault");
      show(options, { ok: healthy, findings }, () => findings.map(describe).join("\n"));
      process.exitCode = healthy ? 0 : 1;
    });
}
