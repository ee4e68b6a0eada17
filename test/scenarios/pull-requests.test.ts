import { existsSync, readFileSync } from "node:fs";
import { afterAll, beforeEach, expect, test } from "vitest";
import { mockGitHub, runAction, TOKEN } from "../support/github.mjs";
import { BROKEN_GUARD, CODE, GUARD, GUARD_TEST, TESTS, UNGUARDED } from "../support/hooks.mjs";
import { Sandbox } from "../support/sandbox.mjs";
import { shopRepo } from "../support/shop.mjs";

const sandbox = new Sandbox();
let github;
beforeEach(async () => {
  github = await mockGitHub();
});
afterAll(() => sandbox.close());

const has = (text) => expect.stringContaining(text);
const action = (repo, options) => runAction(sandbox, github, repo, options);

/** A repository on a branch with `change` committed, whose main has since gained two lines above the code. */
function pullRequest(change, { moves = true, ...options } = {}) {
  const padding = "// Totals.\n\n\n\n";
  const repo = shopRepo(sandbox, { ...options, files: { [CODE]: padding + UNGUARDED } });
  const advance = () => {
    repo.git("checkout", "-q", "main");
    repo.write(CODE, `// One.\n// Two.\n${repo.read(CODE)}`);
    repo.commit();
    repo.git("checkout", "-q", "work");
  };
  repo.git("checkout", "-qb", "work");
  change({ ...repo, code: (text) => repo.write(CODE, padding + text) });
  repo.commit();
  if (moves) advance();
  return { ...repo, advance };
}

const untested = (repo) => repo.code(GUARD);
const proven = (repo) => [repo.code(GUARD), repo.write(TESTS, repo.read(TESTS) + GUARD_TEST)];
const held = (repo) => [repo.breakCode(), repo.weaken()];
const review = (login, state, commit_id) => ({ user: { login }, state, commit_id });

test("a proven pull request passes, keeps one comment, and its checks see no token", async () => {
  const seen = sandbox.path("seen");
  const repo = pullRequest(proven, { before: `env >> ${seen}; git config -l >> ${seen}; ` });
  github.comments = Array.from({ length: 101 }, (_, id) => ({
    id,
    body: "<!-- waybill --> planted",
    user: { type: "User" },
  }));
  expect(await action(repo)).toMatchObject({ code: 0, summary: has("Proven: 1 test fails without this change") });
  repo.edit(CODE, "sum + price", "sum - price");
  repo.commit();
  expect(await action(repo)).toMatchObject({ code: 1, log: has("::error title=Waybill::The run is failed") });
  expect(github.comments.slice(101)).toMatchObject([
    { body: expect.stringMatching(new RegExp(`failed, not verified.*${github.head}`, "s")) },
  ]);
  expect(readFileSync(seen, "utf8")).not.toMatch(new RegExp(`${TOKEN}|GITHUB_ENV`));
  expect(existsSync(sandbox.path("pwned"))).toBe(false);
});

test("an untested one is annotated at the line of its own commit, and fails only where a level is required", async () => {
  const repo = pullRequest(untested);
  expect(await action(repo)).toMatchObject({
    code: 0,
    log: has("::warning title=Not tested,file=src/total.js,line=6::"),
  });
  expect(await action(repo, { inputs: { require: "covered" } })).toMatchObject({
    code: 1,
    summary: has("must be covered"),
  });
});

test("a held one is accepted only by a maintainer's standing approval of that commit", async () => {
  const repo = pullRequest(held);
  const sha = repo.git("rev-parse", "HEAD");
  github.permissions = { author: "admin", early: "write", fickle: "write", keeper: "write" };
  github.reviews = [
    ...["author", "reader", "fickle"].map((login) => review(login, "APPROVED", sha)),
    review("early", "APPROVED", "0".repeat(40)),
    review("fickle", "CHANGES_REQUESTED", sha),
  ];
  expect(await action(repo)).toMatchObject({
    code: 1,
    log: has("::error title=Held edit,file=test/total.test.js,line=5::"),
    summary: has("a maintainer approves this commit"),
  });
  github.reviews.push(review("keeper", "APPROVED", sha), review("keeper", "COMMENTED", sha));
  expect(await action(repo)).toMatchObject({ code: 0, summary: has("accepted by keeper, not verified") });
});

test("an approval does not pass a failure", async () => {
  const repo = pullRequest((repo) => repo.code(BROKEN_GUARD));
  Object.assign(github, {
    permissions: { keeper: "admin" },
    reviews: [review("keeper", "APPROVED", repo.git("rev-parse", "HEAD"))],
  });
  expect((await action(repo)).code).toBe(1);
});

test("a fork gets the summary and annotations, and no comment", async () => {
  expect(await action(pullRequest(untested), { fork: true })).toMatchObject({
    code: 0,
    log: has("::warning title=Not tested"),
    summary: has("Untested"),
  });
  expect(github.writes).toBe(0);
});

test.each([
  ["another event", { event: "pull_request_target" }, "only on GitHub's pull_request event"],
  [
    "a stored token",
    { git: [["config", "http.https://github.com/.extraheader", "AUTHORIZATION: basic x"]] },
    "persist-credentials",
  ],
  ["no base", { git: [["update-ref", "-d", "refs/remotes/origin/main"]] }, "fetch-depth: 0"],
  ["a changed checkout", { git: [["mv", CODE, "src/moved.js"]] }, "changed the checkout (src/moved.js, src/total.js)"],
])("with %s, nothing is run", async (_, options, advice) => {
  const repo = pullRequest(proven);
  const { code, log } = await action(repo, options);
  expect([code > 0, log, repo.runs()]).toEqual([true, has(advice), 0]);
});

test("published receipts are found for a commit and for its plain merge, and the newest run counts", async () => {
  const origin = pullRequest(proven, { moves: false });
  const clone = { dir: sandbox.path("clone") };
  origin.git("clone", "-q", "--", origin.dir, clone.dir);
  const git = (...args) => origin.git("-C", clone.dir, ...args);
  git("remote", "set-head", "origin", "main");
  const cli = (...args) => sandbox.cli(args, { cwd: clone.dir });
  const { runId } = await sandbox.check(clone);
  expect(await cli("verify", "--commit", "HEAD")).toMatchObject({ code: 1, stdout: has("Run `waybill publish`") });
  expect(await cli("publish")).toMatchObject({ code: 0, stdout: has(`/${runId}.`) });
  origin.advance();

  const inputs = { "public-key": (await cli("keys")).stdout };
  const before = origin.runs();
  const { workspace, ...job } = await action(origin, { inputs });
  expect([job, origin.runs()]).toMatchObject([{ code: 0, summary: has("Proven") }, before]);
  const verify = () => sandbox.cli(["verify", "--commit", "HEAD", "--base", "origin/main"], { cwd: workspace });
  expect(await verify()).toMatchObject({ code: 0, stdout: has("the branch that HEAD merges") });
  const mistyped = await sandbox.cli(["verify", "--commit", "HEAD", "--remote", "orgin"], { cwd: clone.dir });
  expect(mistyped).toMatchObject({ code: 2, stderr: has("could not be fetched from orgin") });
  sandbox.write(`${workspace.slice(sandbox.dir.length)}/extra.js`, "");
  origin.git("-C", workspace, "add", "-A");
  origin.git("-C", workspace, "commit", "-q", "--amend", "--no-edit");
  expect((await verify()).code).toBe(1);

  const handedOver = (await cli("handover", "Not sure", "--json")).json();
  await cli("publish", handedOver.runId);
  expect(await action(origin, { inputs })).toMatchObject({ code: 1, summary: has("Not sure") });
  await sandbox.decide("accept", handedOver);
  await cli("publish", handedOver.runId);
  const { code, summary } = await action(origin, { inputs });
  expect([code, summary, summary]).toEqual([1, has("a maintainer approves"), expect.not.stringContaining("--allow")]);
});
