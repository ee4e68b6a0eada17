import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { json, text } from "node:stream/consumers";
import { parse } from "yaml";
import { ROOT } from "./sandbox.mjs";

export const TOKEN = "ghs_forTheReportAlone";

/** The part of GitHub's API that the action uses, for pull request 7 of acme/shop. */
export async function mockGitHub() {
  const state = { comments: [], reviews: [], permissions: {}, head: null, writes: 0 };
  const server = createServer(async (request, response) => {
    const { pathname, searchParams } = new URL(request.url, "http://localhost");
    const [route, page] = [`${request.method} ${pathname.replace("/repos/acme/shop/", "")}`, searchParams.get("page")];
    const paged = (list) => list.slice((page - 1) * 100, page * 100);
    const body = request.method === "GET" ? null : await json(request);
    if (body) state.writes++;
    const [, login] = /^GET collaborators\/(.+)\/permission$/.exec(route) ?? [];
    const [, id] = /^PATCH issues\/comments\/(\d+)$/.exec(route) ?? [];
    const answers = {
      "GET pulls/7": () => ({ head: { sha: state.head } }),
      "GET pulls/7/reviews": () => paged(state.reviews),
      "GET issues/7/comments": () => paged(state.comments),
      "POST issues/7/comments": () =>
        state.comments.push({ ...body, id: state.comments.length, user: { type: "Bot" } }),
    };
    const answer = login
      ? { permission: state.permissions[login] ?? "read" }
      : id
        ? Object.assign(state.comments[id], body)
        : answers[route]?.();
    const isKnown = request.headers.authorization === `Bearer ${TOKEN}`;
    response.writeHead(!isKnown ? 401 : answer ? 200 : 404).end(JSON.stringify(answer));
  }).listen(0, "127.0.0.1");
  await once(server.unref(), "listening");
  return Object.assign(state, { url: `http://127.0.0.1:${server.address().port}` });
}

/**
 * Runs action.yml as GitHub would for a pull request from `repo`'s HEAD into its main: in a clone with the merge commit
 * checked out.
 */
export async function runAction(
  sandbox,
  github,
  repo,
  { inputs = {}, fork = false, event = "pull_request", git = [] } = {},
) {
  const temp = mkdtempSync(sandbox.path("job-"));
  const [workspace, summary, sha] = [join(temp, "shop"), join(temp, "summary"), repo.git("rev-parse", "HEAD")];
  repo.git("clone", "-q", "--", repo.dir, workspace);
  const commands = [
    ["remote", "set-head", "origin", "-d"],
    ["checkout", "-q", "--detach", "origin/main"],
    ["merge", "-q", "--no-ff", "-m", "Merge", sha],
  ];
  for (const args of [...commands, ...git]) repo.git("-C", workspace, ...args);
  github.head = sha;
  const hostile = `$(touch ${sandbox.path("pwned")})`;
  const pull = {
    number: 7,
    title: hostile,
    user: { login: "author" },
    head: { sha, ref: hostile, repo: { full_name: fork ? "stranger/shop" : "acme/shop" } },
    base: { ref: "main", repo: { full_name: "acme/shop" } },
  };
  const env = {
    ...sandbox.env,
    GITHUB_ACTION_PATH: ROOT,
    GITHUB_API_URL: github.url,
    GITHUB_ENV: join(temp, "env"),
    GITHUB_EVENT_NAME: event,
    GITHUB_EVENT_PATH: sandbox.write("event.json", { pull_request: pull }),
    GITHUB_STEP_SUMMARY: sandbox.write(summary.slice(sandbox.dir.length), ""),
  };
  const given = { "public-key": "", require: "", token: TOKEN, ...inputs };
  const context = { "github.action_path": ROOT, "runner.temp": temp };
  const expand = (value) =>
    value.replace(/\$\{\{ (\S+) \}\}/g, (_, name) => context[name] ?? given[name.replace("inputs.", "")]);
  let [log, code] = ["", 0];
  for (const step of parse(readFileSync(join(ROOT, "action.yml"), "utf8")).runs.steps) {
    if (code !== 0 || (step.if === "inputs.public-key == ''" && given["public-key"])) continue;
    const own = Object.fromEntries(Object.entries(step.env ?? {}).map(([name, value]) => [name, expand(value)]));
    const child = spawn("bash", ["-e", "-c", `exec 2>&1; ${step.run}`], {
      cwd: expand(step["working-directory"] ?? workspace),
      env: { ...env, ...own },
    });
    const [output, [exit]] = await Promise.all([text(child.stdout), once(child, "exit")]);
    [log, code] = [log + output, exit];
  }
  return { code, log, workspace, summary: readFileSync(summary, "utf8") };
}
