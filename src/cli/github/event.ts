import { z } from "zod";
import { readUserFile } from "../../local/files.ts";
import { Problem, parse } from "../../platform/errors.ts";
import { jsonIn } from "../../platform/loose-json.ts";

const sha = z.string().regex(/^[\da-f]{40,64}$/);
const Repo = z.object({ full_name: z.string().regex(/^[\w.-]+\/[\w.-]+$/) });

/** What is read of a `pull_request` event. Its title, body and branch name are left alone. */
const Event = z.object({
  pull_request: z.object({
    number: z.int(),
    user: z.object({ login: z.string() }).nullish(),
    head: z.object({ sha, repo: Repo.nullish() }),
    base: z.object({ ref: z.string(), repo: Repo }),
  }),
});

export type PullRequest = z.infer<typeof Event>["pull_request"];

export function readPullRequest(): PullRequest {
  const { GITHUB_EVENT_NAME: name, GITHUB_EVENT_PATH: path } = process.env;
  // Under `pull_request_target`, a fork's code would run beside a token that can write.
  if (name !== "pull_request" || !path)
    throw new Problem("invalid", `This runs only on GitHub's pull_request event, not on ${name ?? "this machine"}.`);
  return parse(Event, jsonIn(readUserFile(path)), "event").pull_request;
}

export const isFork = ({ head, base }: PullRequest) => head.repo?.full_name !== base.repo.full_name;

/** The branch that it is to be merged into, as `actions/checkout` fetches it. */
export const targetOf = ({ base }: PullRequest) => `refs/remotes/origin/${base.ref}`;
