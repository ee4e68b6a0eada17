import { execFileSync, spawnSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import * as fs from "node:fs";
import { dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import fc from "fast-check";
import { afterAll, afterEach, beforeAll, describe, expect, test, vi } from "vitest";
import { linksLeaving } from "../../src/runner/git/links.ts";
import { Repository } from "../../src/runner/git/repository.ts";
import { snapshot } from "../../src/runner/git/snapshot.ts";
import { dropTree, keepTree, pruneStore } from "../../src/runner/git/store.ts";
import { changesBetween, entriesOf, filesOf } from "../../src/runner/git/trees.ts";
import { Sandbox } from "../support/sandbox.mjs";

const box = new Sandbox();
beforeAll(() => {
  const env = { ...box.env, XDG_STATE_HOME: box.path("state"), XDG_CONFIG_HOME: box.path("config") };
  for (const [name, value] of Object.entries(env)) vi.stubEnv(name, value);
});
afterEach(() => vi.restoreAllMocks());
afterAll(() => box.close());

/** Moves the clock on. Files then count as long settled, so only their recorded times can show an edit. */
const later = (ms = 10_000) => vi.spyOn(Date, "now").mockImplementation(() => now() + ms);
const { now } = Date;

let count = 0;
async function project(files = { "a.txt": "one\n" }) {
  const repo = box.repo(`repo${count++}`, files);
  const repository = await Repository.open(repo.dir);
  const take = (options) => snapshot(repository, options);
  return {
    ...repo,
    repository,
    take,
    path: (name) => join(repo.dir, name),
    async contents(options) {
      const tree = await filesOf(repository.git, (await take(options)).tree);
      return Object.fromEntries([...(await tree.read(tree.paths))].map(([path, bytes]) => [path, String(bytes)]));
    },
  };
}

const filesBelow = (dir) => fs.readdirSync(dir, { recursive: true }).sort();

describe.concurrent("nothing hides an edit", () => {
  function editUnseen(file, content) {
    fs.writeFileSync(file, content);
    fs.utimesSync(file, 1e9, 1e9);
  }

  test.for([0, 1200])("flags, settings and a restored time, %i ms after the file was written", async (age) => {
    const repo = await project({ assumed: "one", skipped: "one", plain: "one" });
    const names = ["assumed", "skipped", "plain"];
    for (const name of names) editUnseen(repo.path(name), "one");
    repo.git("add", "-A");
    repo.git("update-index", "--assume-unchanged", "assumed");
    repo.git("update-index", "--skip-worktree", "skipped");
    const hook = box.write(`monitor${age}`, '#!/bin/sh\nprintf "token\\0"\n');
    fs.chmodSync(hook, 0o755);
    const settings = `trustctime=false\ncheckStat=minimal\nignoreStat\nuntrackedCache=true\nfsmonitor=${hook}`;
    fs.appendFileSync(repo.path(".git/config"), `[core]\n${settings}\n`);
    await sleep(age);
    await repo.take();
    for (const name of names) editUnseen(repo.path(name), "two");
    expect(await repo.contents()).toEqual({ assumed: "two", skipped: "two", plain: "two" });
  });
});

describe("the tree", () => {
  test("is made without writing to the user's git folder, unless it is to be committed", async () => {
    const repo = await project();
    repo.git("config", "core.splitIndex", "true");
    repo.git("update-index", "--split-index");
    repo.write("new/b.txt", "new\n");
    const state = () => [filesBelow(repo.path(".git")), fs.readFileSync(repo.path(".git/index"))];
    const before = state();
    const { tree } = await repo.take();
    expect(state()).toEqual(before);
    expect((await repo.take({ keep: true })).tree).toBe(tree);
    expect(repo.git("show", `${tree}:new/b.txt`)).toBe("new");
  });

  test("reads a settled file once, and writes no index when nothing changed", async () => {
    const repo = await project({ a: "a", b: "b", ".gitattributes": "? filter=log" });
    const log = box.path("reads.log");
    repo.git("config", "filter.log.clean", `echo %f >> ${log}; cat`);
    for (const name of ["a", "b"]) fs.utimesSync(repo.path(name), 1e9, 1e9);
    later();
    await repo.take();
    const cached = filesBelow(repo.repository.cache).filter((path) => path.includes("index"));
    await repo.take();
    expect(filesBelow(repo.repository.cache)).toEqual(expect.arrayContaining(cached));
    repo.write("b", "changed");
    expect(await repo.contents()).toMatchObject({ a: "a", b: "changed" });
    expect(fs.readFileSync(log, "utf8").match(/a/g)).toEqual(["a"]);
  });

  test("lacks untracked reports only", async () => {
    const repo = await project({ "reports/template.xml": "kept" });
    repo.write("reports/out.xml", "report");
    expect(Object.keys(await repo.contents())).toHaveLength(2);
    expect(await repo.contents({ isReport: (path) => path.endsWith(".xml") })).toEqual({
      "reports/template.xml": "kept",
    });
  });

  test("follows changes to what is ignored, and to how files are converted", async () => {
    const repo = await project();
    later();
    repo.write("x.log", "log\r\n");
    expect(await repo.contents()).toHaveProperty(["x.log"], "log\r\n");
    repo.write(".git/info/exclude", "*.log\n.gitattributes\n");
    expect(await repo.contents()).toEqual({ "a.txt": "one\n" });
    repo.git("add", "-f", "x.log");
    expect(await repo.contents()).toHaveProperty(["x.log"], "log\r\n");
    repo.write(".gitattributes", "*.log text filter=up\n");
    expect(await repo.contents()).toHaveProperty(["x.log"], "log\n");
    repo.git("config", "filter.up.clean", "tr a-z A-Z");
    expect(await repo.contents()).toHaveProperty(["x.log"], "LOG\n");
    repo.write(".git/info/attributes", "*.log -filter\n");
    expect(await repo.contents()).toHaveProperty(["x.log"], "log\n");
  });

  test("keeps the files that a sparse checkout leaves out", async () => {
    const repo = await project({ "in/a": "a", "out/b": "b" });
    later();
    repo.git("sparse-checkout", "set", "--sparse-index", "in");
    expect(await repo.contents()).toEqual({ "in/a": "a", "out/b": "b" });
    expect(await repo.contents()).toEqual({ "in/a": "a", "out/b": "b" });
    repo.write("out/b", "edited");
    expect(await repo.contents()).toEqual({ "in/a": "a", "out/b": "edited" });
    fs.rmSync(repo.path("out"), { recursive: true });
    repo.write("out", "a file");
    expect(await repo.contents()).toEqual({ "in/a": "a", out: "a file" });
    fs.rmSync(repo.path("out"));
    expect(await repo.contents()).toEqual({ "in/a": "a", "out/b": "b" });
  });

  test("follows a folder that becomes a loop of links, and comes back", async () => {
    const repo = await project({ "d/a": "a" });
    later();
    await repo.take();
    fs.renameSync(repo.path("d"), box.path("away"));
    fs.symlinkSync("d", repo.path("d"));
    expect(await repo.contents()).toEqual({ d: "d" });
    fs.rmSync(repo.path("d"));
    fs.renameSync(box.path("away"), repo.path("d"));
    expect(await repo.contents()).toEqual({ "d/a": "a" });
  });

  test("files a new path under its folder's spelling where git ignores case", async () => {
    const repo = await project({ "src/a": "a" });
    repo.git("config", "core.ignoreCase", "true");
    repo.write("SRC/New/b", "b");
    const { tree } = await repo.take();
    repo.git("add", "-A");
    expect(tree).toBe(repo.git("write-tree"));
    expect(repo.git("ls-tree", "-r", "--name-only", tree)).toBe("src/New/b\nsrc/a");
  });

  test("takes a conflicted, an intended and a staged file from the disk", async () => {
    const repo = await project();
    repo.git("checkout", "-qb", "other");
    repo.write("a.txt", "theirs\n");
    repo.commit();
    repo.git("checkout", "-q", "main");
    repo.write("a.txt", "ours\n");
    repo.commit();
    expect(() => repo.git("merge", "other")).toThrow();
    for (const name of ["intended", "staged"]) repo.write(name, "early");
    repo.git("add", "-N", "intended");
    repo.git("add", "staged");
    repo.write("staged", "late");
    expect(await repo.contents()).toEqual({ "a.txt": repo.read("a.txt"), intended: "early", staged: "late" });
  });

  test("of a linked worktree is its own, under any name and hash", async () => {
    const main = box.path("line\nbreak");
    const repo = await project();
    repo.git("init", "-q", "--object-format=sha256", main);
    repo.git("-C", main, "commit", "-q", "--allow-empty", "-m", "Start");
    repo.git("-C", main, "worktree", "add", "-q", "-b", "linked", box.path("linked"));
    box.write("linked/b", "b");
    const trees = [];
    for (const dir of [main, box.path("linked")])
      trees.push((await snapshot(await Repository.open(dir), { keep: true })).tree);
    expect(trees.map((tree) => repo.git("-C", main, "ls-tree", "--name-only", tree))).toEqual(["", "b"]);
  });

  test("is the same for snapshots taken at once", async () => {
    const repo = await project();
    repo.write("b", "b");
    const trees = (await Promise.all([repo.take(), repo.take(), repo.take()])).map(({ tree }) => tree);
    repo.git("add", "-A");
    expect(trees).toEqual(Array(3).fill(repo.git("write-tree")));
  });
});

describe("what the tree cannot hold is named", () => {
  const pathsOf = ({ leftOut }) => leftOut.map((line) => line.slice(0, line.indexOf(" (")));
  const addSubmodule = (repo, from, path) => {
    repo.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", from.dir, path);
    repo.git("config", "-f", ".gitmodules", `submodule.${path}.ignore`, "all");
    repo.commit();
  };

  test("changes inside a submodule, at any depth and whatever is set to ignore them", async () => {
    const [repo, middle] = [await project(), box.repo("middle", { m: "m" })];
    addSubmodule(middle, box.repo("inner", { i: "i" }), "inner");
    addSubmodule(repo, middle, "lib");
    repo.git("-c", "protocol.file.allow=always", "submodule", "update", "-q", "--init", "--recursive");
    repo.git("config", "diff.ignoreSubmodules", "all");
    repo.git("config", "submodule.recurse", "true");
    later();
    const clean = { tree: repo.git("rev-parse", "HEAD^{tree}"), leftOut: [], flattened: [] };
    expect(await repo.take()).toEqual(clean);

    repo.write("lib/inner/new", "untracked");
    expect((await repo.take()).leftOut).toEqual([expect.stringMatching(/^lib\/inner \(.*such as new: commit/)]);
    fs.rmSync(repo.path("lib/inner/new"));
    repo.git("-C", "lib", "update-index", "--assume-unchanged", "m");
    expect(await repo.take()).toEqual(clean);
    repo.write("lib/m", "x");
    expect(pathsOf(await repo.take())).toEqual(["lib"]);

    repo.git("-C", "lib", "update-index", "--no-assume-unchanged", "m");
    repo.git("-C", "lib", "commit", "-qam", "Bump");
    const bumped = await repo.take();
    expect(bumped.leftOut).toEqual([]);
    expect((await entriesOf(repo.repository.git, bumped.tree)).get("lib").id).toBe(
      repo.git("-C", "lib", "rev-parse", "HEAD"),
    );
    repo.git("submodule", "deinit", "-f", "lib");
    expect(await repo.take()).toEqual(clean);
  });

  test("a repository without a commit gives plain files, and one with a commit a gitlink", async () => {
    const repo = await project({ ".gitignore": "*.log\n", was: "a file" });
    later();
    await repo.take();
    fs.rmSync(repo.path("was"));
    for (const name of ["empty", "play[g]round", "play[g]round/deep", "was"]) repo.git("init", "-q", name);
    for (const name of ["play[g]round/a", "play[g]round/a.log", "play[g]round/deep/b", "was/c"]) repo.write(name, "x");
    expect(await repo.take()).toMatchObject({ leftOut: [], flattened: ["play[g]round", "play[g]round/deep", "was"] });
    expect(Object.keys(await repo.contents())).toEqual([
      ".gitignore",
      "play[g]round/a",
      "play[g]round/deep/b",
      "was/c",
    ]);

    repo.git("-C", "was", "commit", "-q", "--allow-empty", "-m", "Start");
    const taken = await repo.take();
    expect((await entriesOf(repo.repository.git, taken.tree)).get("was").mode).toBe("160000");
    expect(pathsOf(taken)).toEqual(["was"]);
  });

  test("a pipe and a name that git refuses are named, and new links that lead outside are found", async () => {
    const repo = await project({ "dir/a": "a", pipe: "a file" });
    fs.symlinkSync("/usr", repo.path("committed"));
    repo.commit();
    const links = { absolute: repo.path("dir/a"), "dir/up": "../..", "dir/root": "..", inside: "dir/a", loop: "loop" };
    for (const [name, target] of Object.entries({ ...links, via: "dir/root/../x" }))
      fs.symlinkSync(target, repo.path(name));
    fs.rmSync(repo.path("pipe"));
    execFileSync("mkfifo", [repo.path("pipe")]);
    repo.write("git~1/a", "a");
    later();
    const named = ["git~1/a", "pipe"];
    expect(pathsOf(await repo.take())).toEqual(named);
    expect(pathsOf(await repo.take())).toEqual(named);
    const git = repo.repository.git;
    const { tree } = await repo.take();
    expect(await linksLeaving(git, tree, await changesBetween(git, "HEAD", tree))).toEqual([
      "absolute",
      "dir/up",
      "via",
    ]);
  });

  test.skipIf(process.getuid() === 0)("a file or folder that cannot be read", async () => {
    const repo = await project({ file: "a", "tracked/a": "a" });
    later();
    repo.write("untracked/a", "a");
    await repo.take();
    repo.write("file", "edited");
    const names = ["file", "tracked", "untracked"];
    for (const name of names) fs.chmodSync(repo.path(name), 0);
    const taken = await repo.take().finally(() => names.map((name) => fs.chmodSync(repo.path(name), 0o700)));
    expect(pathsOf(taken)).toEqual(expect.arrayContaining(names));
    expect(await repo.contents()).toEqual({ file: "edited", "tracked/a": "a", "untracked/a": "a" });
  });
});

describe("recovery", () => {
  test("a filter that hangs ends at the timeout or when cancelled, and the next snapshot works", async () => {
    const repo = await project();
    await repo.take();
    repo.write(".gitattributes", "*.txt filter=hang");
    repo.git("config", "filter.hang.clean", "sleep 600");
    await expect(snapshot(repo.repository.with({ timeoutMs: 300 }))).rejects.toThrow("timed out");
    await expect(snapshot(repo.repository.with({ signal: AbortSignal.timeout(200) }))).rejects.toThrow(/abort/i);
    repo.git("config", "filter.hang.clean", "cat");
    expect(await repo.contents()).toHaveProperty(["a.txt"], "one\n");
  });

  test("an object that the user's gc removed, a damaged index and a deleted cache heal", async () => {
    const repo = await project();
    const { cache } = repo.repository;
    later();
    repo.write("b", "once staged");
    repo.git("hash-object", "-w", "b");
    await repo.take();
    const index = () => filesBelow(cache).find((path) => path.includes("/index"));
    for (const harm of [
      () => repo.git("prune"),
      () => fs.writeFileSync(join(cache, index()), "damaged"),
      () => fs.rmSync(join(cache, "objects"), { recursive: true }),
      () => fs.rmSync(cache, { recursive: true }),
    ]) {
      harm();
      expect(await repo.contents()).toEqual({ "a.txt": "one\n", b: "once staged" });
    }
  });
});

describe("the store", () => {
  const MINUTE = 60_000;
  const holds = async ({ repository }, object) => (await repository.git.run(["cat-file", "-e", object])).exitCode === 0;

  test("keeps what is current, kept or fresh, and nothing else", async () => {
    const repo = await project();
    const [trees, blobs] = [[], []];
    while (trees.length < 3) {
      repo.write("large", randomBytes(1 << 20));
      trees.push((await repo.take()).tree);
      blobs.push(repo.git("hash-object", "large"));
    }
    const left = async () => {
      await pruneStore(repo.repository);
      return Promise.all(blobs.map((blob) => holds(repo, blob)));
    };
    keepTree(repo.repository, "run_1.1", trees[0]);
    expect(await left()).toEqual([true, true, true]);
    later(2 * MINUTE);
    expect(await left()).toEqual([true, false, true]);
    dropTree(repo.repository, "run_1.1");
    later(120 * MINUTE);
    expect(await left()).toEqual([false, false, true]);
    expect(await Promise.all(trees.map((tree) => holds(repo, tree)))).toEqual([false, false, true]);
  });

  test("keeps the newest 20 held trees, for 30 days", async () => {
    const repo = await project();
    const blob = repo.git("rev-parse", "HEAD:a.txt");
    const input = Array.from({ length: 22 }, (_, at) => `100644 blob ${blob}\t${at}\n`).join("\n");
    const trees = (await repo.repository.git.text(["mktree", "--batch"], { input })).split("\n");
    for (const [at, tree] of trees.entries()) {
      keepTree(repo.repository, `held-${tree}`, tree);
      if (at === 1) await sleep(20);
    }
    const left = async () => {
      await pruneStore(repo.repository);
      return trees.filter((tree) => fs.existsSync(join(repo.repository.objects, tree.slice(0, 2), tree.slice(2))));
    };
    later(120 * MINUTE);
    expect(await left()).toEqual(trees.slice(2));
    later(31 * 24 * 60 * MINUTE);
    expect(await left()).toEqual([]);
  });

  test("of a repository that is gone is removed", async () => {
    const [gone, other] = [await project(), await project()];
    fs.rmSync(gone.dir, { recursive: true });
    await pruneStore(other.repository);
    expect([gone, other].map(({ repository }) => fs.existsSync(repository.cache))).toEqual([false, true]);
  });
});

describe("for any edits, the tree is the one that `git add -A` makes, or says why not", () => {
  // One byte in each character. The last is not UTF-8, which only some file systems allow.
  const PARTS = [
    "a",
    "b.log",
    "-x y",
    "[*]",
    'q"\\\n\t',
    ":(top)",
    "\xc3\xa9",
    process.platform === "linux" ? "\xff" : "c",
  ];
  const name = fc.oneof(
    fc.constantFrom("a", "d", "d/a", "b.log"),
    fc.array(fc.constantFrom("d", ...PARTS), { minLength: 1, maxLength: 2 }).map((parts) => parts.join("/")),
  );
  const oneOf = (...values) => fc.constantFrom(...values);
  const step = fc.oneof(
    { weight: 3, arbitrary: fc.tuple(oneOf("write"), name, oneOf("", "one\n", "two\r\n", "three\r\nfour\n")) },
    { weight: 2, arbitrary: fc.tuple(oneOf("remove", "chmod", "init"), name) },
    fc.tuple(oneOf("link"), name, oneOf("a", "d", "../a", "/tmp", "nowhere")),
    fc.tuple(
      oneOf("write"),
      oneOf(".gitignore", "d/.gitignore", ".git/info/exclude"),
      oneOf("*.log", "d/", "*\n!a", ""),
    ),
    fc.tuple(
      oneOf("write"),
      oneOf(".gitattributes", "d/.gitattributes", ".git/info/attributes"),
      oneOf("* text", "* text=auto", "* -text", "a filter=up"),
    ),
    fc.tuple(oneOf("index"), name, oneOf("add -f", "add -N", "rm -rf --cached")),
    fc.tuple(oneOf("flag"), name, oneOf("--assume-unchanged", "--skip-worktree")),
    fc.tuple(
      oneOf("config"),
      oneOf("autocrlf", "safecrlf", "fileMode", "symlinks", "ignoreStat", "splitIndex", "untrackedCache", "trustctime"),
      fc.boolean(),
    ),
  );

  function errorOf(action) {
    try {
      action();
    } catch (error) {
      return error.code;
    }
  }

  function edits(dir) {
    const bytes = (text) => Buffer.from(text, "latin1");
    const at = (path) => Buffer.concat([Buffer.from(`${dir}/`), bytes(path)]);
    const git = (args, input, env) =>
      spawnSync("git", args, {
        cwd: dir,
        env: { ...box.env, ...env },
        input: input && bytes(input),
        encoding: "latin1",
      });
    const stat = (path) => fs.lstatSync(at(path), { throwIfNoEntry: false });
    const isReachable = (path) => !path.includes("/") || stat(dirname(path))?.isDirectory();
    const remove = (path) => isReachable(path) && fs.rmSync(at(path), { recursive: true, force: true });
    const makeRoom = (path) => {
      if (!isReachable(path)) {
        remove(dirname(path));
        fs.mkdirSync(at(dirname(path)));
      }
      remove(path);
      return at(path);
    };
    const repositories = new Set();
    return {
      remove,
      // The clock is set forward, so these rely on a new size or inode, or on a new modification time.
      write(path, content) {
        fs.writeFileSync(makeRoom(path), content);
        fs.utimesSync(at(path), ++count, count);
      },
      link(path, target) {
        fs.symlinkSync(target, makeRoom(path));
        fs.lutimesSync(at(path), ++count, count);
        // Behind a loop, `git add` keeps files that are no longer there.
        if (errorOf(() => fs.statSync(at(path))) === "ELOOP") remove(path);
      },
      chmod: (path) => isReachable(path) && stat(path)?.isFile() && fs.chmodSync(at(path), stat(path).mode ^ 0o100),
      init(path) {
        if (!/^[\w/]+$/.test(path) || !isReachable(path) || !stat(path)?.isDirectory()) return;
        git(["init", "-q", path]);
        repositories.add(path);
      },
      index: (path, command) =>
        git(["--literal-pathspecs", ...command.split(" "), "--pathspec-from-file=-", "--pathspec-file-nul"], path),
      flag: (path, flag) => git(["update-index", flag, "-z", "--stdin"], `${path}\0`),
      config: (key, value) => fs.appendFileSync(at(".git/config"), `[core]\n${key} = ${value}\n`),

      /** `git add -A` on the user's entries without their times and flags, with repositories made plain folders. */
      expected() {
        const env = { GIT_INDEX_FILE: box.path(`index${count++}`) };
        const isAbsent = (path) => !isReachable(path) || !stat(path);
        const entries = git(["ls-files", "-stz"]).stdout.split("\0").slice(0, -1);
        const plain = ["core.ignoreStat=false", "core.safecrlf=false", "core.splitIndex=false"].flatMap((one) => [
          "-c",
          one,
        ]);
        git(
          [...plain, "update-index", "-z", "--index-info"],
          entries.map((line) => `${line.slice(2)}\0`).join(""),
          env,
        );
        const sparse = entries.filter((line) => line[0] === "S").map((line) => line.slice(line.indexOf("\t") + 1));
        const absent = sparse.filter(isAbsent).map((path) => `${path}\0`);
        if (absent.length) git(["update-index", "--skip-worktree", "-z", "--stdin"], absent.join(""), env);
        const nested = [...repositories].filter(
          (path) => !isAbsent(path) && stat(path).isDirectory() && stat(`${path}/.git`),
        );
        for (const path of nested) fs.renameSync(at(`${path}/.git/HEAD`), at(`${path}/.git/AWAY`));
        const { status, stderr } = git([...plain, "add", "-A"], "", env);
        for (const path of nested) fs.renameSync(at(`${path}/.git/AWAY`), at(`${path}/.git/HEAD`));
        expect(status, stderr).toBe(0);
        return { tree: git(["write-tree"], "", env).stdout.trim(), nested };
      },
    };
  }

  test("in a sequence of snapshots", { timeout: 3_600_000 }, async () => {
    const start = box.repo("start", { a: "one\n", "d/a": "two\r\n", "b.log": "log\n" });
    start.git("config", "filter.up.clean", "tr a-z A-Z");
    later();
    const rounds = fc.array(fc.array(step, { minLength: 1, maxLength: 5 }), { minLength: 4, maxLength: 4 });
    const property = fc.asyncProperty(rounds, async (sequence) => {
      const dir = box.path(`repo${count++}`);
      fs.cpSync(start.dir, dir, { recursive: true });
      const [repository, actions] = [await Repository.open(dir), edits(dir)];
      for (const round of sequence) {
        for (const [action, ...args] of round) actions[action](...args);
        const { tree, leftOut, flattened } = await snapshot(repository);
        const expected = actions.expected();
        expect(tree).toBe(expected.tree);
        expect(expected.nested).toEqual(expect.arrayContaining(flattened));
        expect(leftOut).toEqual([]);
      }
    });
    await fc.assert(property, { seed: Number(process.env.SEED ?? 1), numRuns: Number(process.env.TREES ?? 6) });
  });
});
