import type { Command } from "commander";
import { userPath } from "../../local/files.ts";
import { Git } from "../../runner/git/git.ts";
import { type Diagnosis, fault, ok } from "../doctor/diagnosis.ts";
import { show } from "../terminal.ts";

const examineNode = (): Diagnosis =>
  Number.parseInt(process.versions.node, 10) >= 20
    ? ok("node", process.version)
    : fault("node", `${process.version} is too old.`, "Install Node 20 or later.");

const examineGit = (): Promise<Diagnosis> =>
  new Git(process.cwd()).text(["--version"]).then(
    (version) => ok("git", version),
    () => fault("git", "git cannot be started.", "Install it, and put it on PATH."),
  );

const describe = ({ status, check, message, fix }: Diagnosis) =>
  `${status.padEnd(9)}${check.padEnd(12)}${message}${fix ? `\n${" ".repeat(21)}${fix}` : ""}`;

export function addDoctor(program: Command): void {
  program
    .command("doctor")
    .description("say what would keep a run here from being verified, and how to fix it")
    .option("--repo <PATH>", "the repository (default: this one)")
    .option("--json")
    .action(async (options: { repo?: string; json?: boolean }) => {
      const [{ examineRepository }, { examineServer }, { examineHooks }] = await Promise.all([
        import("../doctor/repository.ts"),
        import("../doctor/server.ts"),
        import("../doctor/hooks.ts"),
      ]);
      const dir = userPath(options.repo);
      const hasGit = await examineGit();
      const repository = hasGit.status === "ok" ? await examineRepository(dir) : [];
      const hooks = await examineHooks(dir);
      const server = await examineServer(dir, { isSetUp: hooks.isSetUp });
      const findings = [examineNode(), hasGit, ...repository, ...server, ...hooks.findings];
      const healthy = findings.every(({ status }) => status !== "fault");
      show(options, { ok: healthy, findings }, () => findings.map(describe).join("\n"));
      process.exitCode = healthy ? 0 : 1;
    });
}
