import type { Command } from "commander";
import { z } from "zod";
import { userPath } from "../../local/files.ts";
import { parse } from "../../platform/errors.ts";
import { REQUIREMENTS } from "../../receipts/proof.ts";
import { Repository } from "../../runner/git/repository.ts";
import { checkPullRequest } from "../github/check.ts";
import { readPullRequest } from "../github/event.ts";
import { reportOnPullRequest } from "../github/report.ts";

export function addGithub(program: Command): void {
  const github = program.command("github").description("the two steps of the GitHub action");
  github
    .command("check")
    .description("check the pull request, with no token")
    .action(async () => checkPullRequest(await Repository.open(userPath()), readPullRequest()));
  github
    .command("report")
    .description("write the verdict as the job's summary, annotations and one comment; exits with 1 unless it passes")
    .action(async () => {
      const { INPUT_TOKEN: token = "", INPUT_PUBLIC_KEY: publicKey = "", INPUT_REQUIRE: level } = process.env;
      const inputs = {
        token,
        publicKey,
        require: parse(z.enum(REQUIREMENTS).optional(), level || undefined, "require"),
      };
      const passes = await reportOnPullRequest(await Repository.open(userPath()), readPullRequest(), inputs);
      process.exitCode = passes ? 0 : 1;
    });
}
