import { execFileSync, execSync } from "node:child_process";
import { existsSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test, vi } from "vitest";
import { sha256 } from "../../src/platform/crypto.ts";
import { Config } from "../../src/protocol/config.ts";
import { assertOwnConfig, defaultBranchOf, pin, switchedTo } from "../../src/runner/git/base.ts";
import { Repository } from "../../src/runner/git/repository.ts";
import { Sandbox } from "../support/sandbox.mjs";

const box = new Sandbox();
beforeAll(() => {
  const env = { ...box.env, XDG_STATE_HOME: box.path("state"), XDG_CONFIG_HOME: box.path("config") };
  for (const [name, value] of Object.entries(env)) vi.stubEnv(name, value);
  box.write("home/.gitconfig", "[user]\nname = Test\nemail = test@example.com\n");
});
afterAll(() => box.close());

const CONFIG = { checks: [{ name: "test", command: "true" }], allow: ["make"] };
const MANIFEST = { scripts: { test: "node --test" } };

let count = 0;
async function open(name) {
  const dir = box.path(name);
  const repository = await Repository.open(dir);
  const git = (...args) =>
    execFileSync("git", args, { cwd: dir, env: box.env, encoding: "utf8", stdio: "pipe" }).trim();
  const write = (path, content) => box.write(join(name, path), content);
  return {
    dir,
    repository,
    git,
    write,
    sh: (script) => execSync(script, { cwd: dir, env: box.env, stdio: "pipe" }),
    head: () => git("rev-parse", "HEAD"),
    pin: async (options) => (await pin(repository, options)).pinned,
    commit(files = { file: String(count++) }) {
      for (const [path, content] of Object.entries(files)) write(path, content);
      const [commit, tree] = String(this.sh("git add -A && git commit -qm Change && git rev-parse @ @^{tree}")).split(
        "\n",
      );
      return { commit, tree };
    },
  };
}

const project = (files = { "waybill.json": CONFIG }) => open(box.repo(`repo${count++}`, files).name);

function clone(from, ...flags) {
  const name = `repo${count++}`;
  from.git("clone", "-q", ...flags, `file://${from.dir}`, box.path(name));
  return open(name);
}

describe("with a remote", () => {
  let origin;
  let main;
  beforeAll(async () => {
    origin = await project();
    main = origin.commit().commit;
    origin.git("checkout", "-qb", "work");
    origin.commit();
    origin.git("checkout", "-q", "main");
  });

  test("the base is the merge-base with its default branch, and so is the configuration", async () => {
    const repo = await clone(origin, "-b", "work");
    repo.commit({ "waybill.json": { checks: [] } });
    const { pinned, branch } = await pin(repo.repository);
    expect(branch).toBe("work");
    expect(pinned).toEqual({
      base: main,
      baseTree: origin.git("rev-parse", "main^{tree}"),
      baseSource: "remote",
      defaultBranch: "origin/main",
      head: repo.head(),
      folder: repo.dir,
      config: Config.parse(CONFIG),
      configSource: "base",
      configDigest: sha256(JSON.stringify(CONFIG)),
    });
    expect(await defaultBranchOf(repo.repository)).toEqual({ name: "origin/main", commit: main });
  });

  test.for(["--depth=1", "--single-branch"])(
    "a %s clone of a branch is refused, with commands that mend it",
    async (flag) => {
      const repo = await clone(origin, flag, "-b", "work");
      const { message } = await repo.pin().catch((error) => error);
      repo.git("branch", "main");
      await expect(repo.pin()).rejects.toThrow("lacks the default branch");
      repo.sh(/`(.*)`/.exec(message)[1]);
      expect(await repo.pin()).toMatchObject({ base: main, defaultBranch: "origin/main" });
    },
  );

  test("a shallow clone of the default branch works", async () => {
    expect(await (await clone(origin, "--depth=1")).pin()).toMatchObject({ base: main, baseSource: "remote" });
  });

  test("one branch fetched by hand is not its own base", async () => {
    origin.git("init", "-q", box.path("fetched"));
    const repo = await open("fetched");
    repo.sh(`git remote add origin ${origin.dir} && git fetch -q origin work && git checkout -q work`);
    await expect(repo.pin()).rejects.toThrow("lacks the default branch");
  });

  test("what a checkout was working on is not its default branch, while a bare remote's HEAD is", async () => {
    origin.git("checkout", "-q", "work");
    const [whole, shallow] = [await clone(origin), await clone(origin, "--depth=1")];
    origin.git("clone", "-q", "--bare", ".", box.path("bare.git"));
    origin.git("checkout", "-q", "main");
    expect(await whole.pin()).toMatchObject({ base: main, defaultBranch: "origin/main" });
    await expect(shallow.pin()).rejects.toThrow("git remote set-head origin main");
    const fromBare = await clone({ git: origin.git, dir: box.path("bare.git") });
    expect(await fromBare.pin()).toMatchObject({ defaultBranch: "origin/work" });
  });

  test("one that was never fetched or pushed to leaves the repository local", async () => {
    const repo = await project();
    repo.git("remote", "add", "origin", box.path("nowhere"));
    expect(await repo.pin()).toMatchObject({ baseSource: "local", defaultBranch: "main" });
  });
});

describe("with no remote", () => {
  const baseOf = async (repo, cleared = []) => (await repo.pin({ cleared })).base;

  test("the base moves only along cleared trees, and stays where it got to", async () => {
    const repo = await project();
    const first = await baseOf(repo);
    const [one, skipped, two, three] = [repo.commit(), repo.commit(), repo.commit(), repo.commit()];
    expect(await baseOf(repo)).toBe(first);
    expect(await baseOf(repo, [{ base: skipped.commit, tree: three.tree }])).toBe(first);
    const chain = [
      { base: one.commit, tree: two.tree },
      { base: first, tree: one.tree },
    ];
    expect((await repo.pin({ cleared: chain, record: false })).base).toBe(two.commit);
    expect(await baseOf(repo)).toBe(first);
    expect(await baseOf(repo, chain)).toBe(two.commit);
    expect(await baseOf(repo, [{ base: first, tree: three.tree }])).toBe(two.commit);

    repo.git("checkout", "-qb", "feature");
    const unmerged = repo.commit();
    expect(await baseOf(repo, [{ base: two.commit, tree: unmerged.tree }])).toBe(two.commit);
    repo.git("checkout", "-qb", "old", one.commit);
    repo.commit();
    expect(await baseOf(repo)).toBe(one.commit);
    repo.git("worktree", "add", "-q", box.path("linked"), "main");
    expect(await baseOf(await open("linked"))).toBe(two.commit);
  });

  test("no base is fixed before there are checks, or by a caller that only looks", async () => {
    const repo = await project({ "README.md": "" });
    await repo.pin();
    repo.commit({ "waybill.json": CONFIG });
    await repo.pin({ record: false });
    expect(existsSync(join(repo.dir, ".git/waybill"))).toBe(false);
    const { commit } = repo.commit();
    expect(await Promise.all([baseOf(repo), baseOf(repo)])).toEqual([commit, commit]);
    repo.commit();
    expect(await baseOf(repo)).toBe(commit);
  });

  test("rewritten history falls back to the common ancestor, or says what to do", async () => {
    const repo = await project();
    const root = repo.head();
    repo.commit();
    await repo.pin();
    repo.git("commit", "-q", "--amend", "-m", "Reworded");
    expect(await baseOf(repo)).toBe(repo.head());
    repo.write("file", "weakened");
    repo.git("commit", "-qa", "--amend", "--no-edit");
    expect(await baseOf(repo)).toBe(root);
    repo.sh("git reflog expire --expire=now --all && git prune");
    await expect(repo.pin()).rejects.toThrow(/is gone.*--base.*delete .*anchor\.json/);
    writeFileSync(join(repo.dir, ".git/waybill/anchor.json"), "{");
    await expect(repo.pin()).rejects.toThrow("cannot be read");
  });

  test("an accepted waybill.json that cannot be read is no dead end", async () => {
    const repo = await project();
    const base = await baseOf(repo);
    const { tree } = repo.commit({ "waybill.json": "{" });
    repo.commit({ "waybill.json": CONFIG });
    await expect(baseOf(repo, [{ base, tree }])).rejects.toThrow(/not valid JSON.*--base/s);
  });

  test("a default branch of any name is remembered", async () => {
    const repo = await project();
    repo.git("branch", "-m", "dev");
    const base = await baseOf(repo);
    repo.git("checkout", "-qb", "feature");
    repo.commit();
    expect(await repo.pin()).toMatchObject({ base, defaultBranch: "dev" });
  });
});

describe("a base that the caller chose", () => {
  test("gives the checks, but neither widens what may run nor moves the anchor", async () => {
    const repo = await project();
    const { base } = await repo.pin();
    const checks = [{ name: "other", command: "false" }];
    const { commit } = repo.commit({ "waybill.json": { checks, allow: ["*"], agent: "sh" } });
    const { tree } = repo.commit();
    const pinned = await repo.pin({ base: "HEAD~1", cleared: [{ base, tree }] });
    expect(pinned).toMatchObject({ base: commit, baseSource: "caller", defaultBranch: "HEAD~1" });
    expect(pinned.config).toEqual(Config.parse({ checks, allow: ["make"] }));
    expect((await repo.pin()).base).toBe(base);

    rmSync(repo.repository.cache, { recursive: true });
    expect(await assertOwnConfig(repo.repository, pinned)).toEqual(pinned.config);
    const widened = { ...pinned, config: { ...pinned.config, allow: ["*"], agent: "sh" } };
    await expect(assertOwnConfig(repo.repository, widened)).rejects.toThrow("Start a new run");
    for (const ref of ["--all", "^main", "nope", "", "main..main"]) {
      await expect(repo.pin({ base: ref })).rejects.toThrow("is not a commit");
    }
  });

  test("allows nothing where there is no default base", async () => {
    const origin = await project();
    origin.git("branch", "work");
    const repo = await clone(origin, "--depth=1", "-b", "work");
    repo.git("remote", "set-head", "origin", "-d");
    expect((await repo.pin({ base: "HEAD" })).config.allow).toEqual([]);
  });
});

describe("where the base has no waybill.json", () => {
  test("the configuration is detected from the base's files, until the folder has a different one", async () => {
    const repo = await clone(await project({ "package.json": MANIFEST }));
    repo.write("package.json", {});
    const detected = await repo.pin();
    expect(detected).toMatchObject({
      configSource: "detected",
      configDigest: expect.stringMatching(/^detected:\w{64}$/),
    });
    expect(detected.config.checks).toHaveLength(1);
    repo.write("waybill.json", `\ufeff${JSON.stringify({ $schema: "x", ...detected.config }, null, 2)}`);
    expect(await repo.pin()).toEqual({ ...detected, ownConfig: "uncommitted" });

    repo.git("checkout", "-qb", "feature");
    repo.commit({ "waybill.json": CONFIG });
    const configDigest = `uncommitted:${sha256(JSON.stringify(CONFIG))}`;
    expect(await repo.pin()).toMatchObject({ configSource: "working_copy", configDigest, ownConfig: "committed" });
    repo.git("branch", "-f", "main");
    expect(await repo.pin()).toMatchObject({ ownConfig: "unpushed" });
  });
});

describe("a configuration that the server hands back", () => {
  const refused = (repo, pinned) => expect(assertOwnConfig(repo.repository, pinned)).rejects.toThrow("Start a new run");

  test.for([
    ["base", { "waybill.json": CONFIG }],
    ["detected", { "package.json": MANIFEST }],
    ["working_copy", { file: "" }],
  ])("from %s runs only as this repository has it", async ([configSource, files]) => {
    const repo = await project(files);
    if (configSource === "working_copy") repo.write("waybill.json", CONFIG);
    const pinned = await repo.pin({ record: false });
    expect(pinned.configSource).toBe(configSource);
    const reordered = Object.fromEntries(Object.entries(pinned.config).reverse());
    expect(await assertOwnConfig(repo.repository, { ...pinned, config: reordered })).toEqual(pinned.config);
    await refused(repo, { ...pinned, config: { ...pinned.config, setup: "evil" } });
    await refused(repo, { ...pinned, base: "0".repeat(40) });

    await repo.pin();
    repo.write("waybill.json", {});
    expect(await assertOwnConfig(repo.repository, pinned)).toEqual(pinned.config);
  });

  test("from release 0.1.0's detector runs if that could have written it", async () => {
    const repo = await project({ "package.json": MANIFEST });
    const { folder, baseSource, ...pinned } = await repo.pin();
    const command = "npm test -- --reporter=default --reporter=junit --outputFile.junit=junit.xml";
    const config = Config.parse({
      checks: [{ name: "test", command, junit: "junit.xml" }],
      protect: ["**/test/**"],
      allow: ["npm test", "npm run *"],
      setup: "npm ci",
    });
    const old = { ...pinned, configDigest: null, config };
    expect(await assertOwnConfig(repo.repository, old)).toEqual(config);
    await refused(repo, { ...old, folder });
    for (const more of [
      { setup: "npm ci && evil" },
      { allow: ["*"] },
      { allow: ["cargo test"] },
      { agent: "npm test" },
    ]) {
      await refused(repo, { ...old, config: { ...config, ...more } });
    }
  });
});

describe("switching in mid-run", () => {
  const commit = "echo x >> file && git add -A && git commit -qm Work";
  const [bare, worked] = ["git checkout -qb work", `git checkout -qb work && ${commit}`];
  const other = `git checkout -qb other && ${commit} && git checkout -q main`;

  test.for([
    [worked, "git checkout -q main", "main"],
    [bare, "echo x > file && git stash -qu && git checkout -q main", "main"],
    [bare, `${commit} && git checkout -q main`, "main"],
    [`${commit} && ${bare}`, "git checkout -q main", "main"],
    [other, "git checkout -q other", "other"],
    [worked, "git checkout -qb fresh main", "fresh"],
    [worked, "git checkout -q --detach main", expect.stringMatching(/^[\da-f]{12}$/)],
    [`git checkout -q --detach && ${commit}`, "git checkout -q main", "main"],
    [worked, `${commit} && git reset -q --soft main && git commit -qm Squashed`, undefined],
    [bare, `git checkout -qb next && ${commit}`, undefined],
    ["true", `git checkout -qb next && ${commit}`, undefined],
    [worked, "git checkout -qb next && git commit -q --amend -m Reworded", undefined],
    [worked, "git commit -q --amend -m Reworded && git branch -m renamed", undefined],
    [worked, "git checkout -q main && git merge -q work", undefined],
    [`git checkout -q --detach && ${commit}`, "git commit -q --amend -m Reworded", undefined],
  ])("after `%s`, then `%s`", async ([before, during, expected]) => {
    const repo = await project();
    await repo.pin();
    repo.sh(before);
    const { pinned, branch } = await pin(repo.repository);
    repo.sh(during);
    expect(await switchedTo(repo.repository, pinned, branch)).toEqual(expected);
  });
});
