import { existsSync, readdirSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { agentFolder, removeAgentWorktree, runAgent } from "../../src/runner/agent.ts";
import { assumedReads } from "../../src/runner/scratch/setup-inputs.ts";
import { TrackedFiles } from "../../src/runner/scratch/tracked-files.ts";
import { isAlive, project } from "../support/scratch.mjs";

const linux = process.platform === "linux";
const LIST = "find . -name .git -prune -o ! -type d -print | sort | xargs";
const INSTALL = "mkdir -p node_modules/dep/lib && echo good > node_modules/dep/lib/index.js";
const daemon = (env = "") =>
  `node -e 'const c = require("child_process").spawn("/bin/sleep", ["60"], { detached: true, stdio: "ignore", ${env} }); c.unref(); console.log(c.pid)'`;

/** What the system does when a holder's process dies. */
const crash = (scratch) => scratch.slot.lock.release();

describe("the tree", () => {
  test("git works in scratch, and nothing done there reaches the user or the next pass", async () => {
    const shop = await project({ "a.txt": "one\n", "same.txt": "same\n", "dir/b.txt": "b\n" });
    shop.git("tag", "v1");
    shop.write("a.txt", "two\n");
    const first =
      await shop.pass(`git status --porcelain; git describe --tags --abbrev=0; git show HEAD^:a.txt; cat a.txt
      ls -i same.txt > ../inode; git tag v2; git config a.b c; git update-index --assume-unchanged a.txt
      cp -p a.txt old; echo owt > a.txt; touch -r old a.txt; rm -r dir; ln -s ${shop.dir}/dir dir
      mkdir -p locked/in; chmod 0 locked`);
    expect(first).toMatchObject({ output: "v1\none\ntwo", altered: ["a.txt", "dir/b.txt"] });
    const second = await shop.pass(`cat a.txt; git tag; git config a.b; ls; ls -i same.txt | cmp - ../inode; ${LIST}`);
    expect(second.output).toBe("two\nv1\na.txt\ndir\nsame.txt\n./a.txt ./dir/b.txt ./same.txt");
    expect([shop.git("tag"), shop.read("dir/b.txt")]).toEqual(["v1", "b\n"]);
    expect(shop.git("worktree", "list").split("\n")).toHaveLength(1);
  });

  test("filters and attributes apply, sparse checkout does not, and any name works", async () => {
    const shop = await project({ ".gitattributes": "*.up filter=up\n", "a.up": "low\n", "far/é\n*.txt": "x\n" });
    shop.git("config", "filter.up.smudge", "tr a-z A-Z");
    shop.git("config", "filter.up.clean", "tr A-Z a-z");
    if (linux) shop.sh(`echo odd > "$(printf 'far/\\377')"`);
    shop.commit();
    shop.git("sparse-checkout", "set", "near");
    const tree = shop.git("rev-parse", "HEAD^{tree}");
    const first = await shop.pass("cat a.up far/é*; touch a.up far/*; git status --porcelain; rm far/é*", tree);
    expect(first).toMatchObject({ output: "LOW\nx", altered: ["far/é\n*.txt"] });
    shop.git("config", "core.autocrlf", "true");
    expect((await shop.pass("cat far/é* a.up", tree)).output).toBe("x\r\nLOW");
  });

  test("submodules are filled in at the tree's commits, and a bump runs setup", async () => {
    const shop = await project({ a: "" }, { setup: "true" });
    const inner = shop.sandbox.repo("inner", { deep: "deep\n" });
    const lib = shop.sandbox.repo("lib", { version: "1\n" });
    const submodule = ["-c", "protocol.file.allow=always", "submodule"];
    lib.git(...submodule, "add", inner.dir, "inner");
    lib.commit();
    shop.git(...submodule, "add", "--name", "other", lib.dir, "vendor/lib");
    shop.git(...submodule, "update", "--init", "--recursive");
    shop.git("config", "submodule.recurse", "true");
    shop.commit();
    const before = await shop.tree();
    const read = "cat vendor/lib/version vendor/lib/inner/deep; git status --porcelain";
    const first = await shop.pass(`${read}; git submodule -q update --init --recursive; echo 3 > vendor/lib/version`);
    expect(first).toMatchObject({ output: "1\ndeep", altered: ["vendor/lib/version"] });
    expect(await shop.pass(read)).toMatchObject({ output: "1\ndeep", ranSetup: false });
    shop.sh("cd vendor/lib; echo 2 > version; git -c user.name=T -c user.email=t@example.com commit -qam Bump");
    expect(await shop.pass(read)).toMatchObject({ output: "2\ndeep", ranSetup: true });
    shop.git("submodule", "deinit", "-f", "vendor/lib");
    expect((await shop.pass(read, before)).output).toBe("1\ndeep");

    shop.sh("rm -rf .git/modules");
    shop.settings.setup = "git -c protocol.file.allow=always submodule update --init --recursive";
    expect(await shop.pass(read, before)).toMatchObject({ output: "1\ndeep", ranSetup: true });
  });

  test("copies are fresh in every pass, yield to the tree and pass through no link", async () => {
    const files = { ".gitignore": ".env\nsecret\nnode_modules\n", "conf/tracked": "base\n", "pkg/x": "base\n" };
    const shop = await project(files, { copy: [".env", "./conf/", "out/secret", "node_modules", "absent"] });
    const outside = join(shop.sandbox.write("outside/kept", ""), "..");
    symlinkSync(outside, join(shop.dir, "out"));
    shop.commit();
    const base = await shop.tree();
    shop.sh(`rm out; mkdir out node_modules; echo s | tee out/secret conf/secret conf/new conf/tracked pkg/x .env
      ln -s "$PWD/pkg" node_modules/pkg`);
    const first = await shop.pass("cat .env conf/* node_modules/pkg/x; echo x > .env", base);
    expect(first.output).toBe("s\ns\nbase\nbase");
    expect(readdirSync(outside)).toEqual(["kept"]);
    shop.sh("rm conf/secret");
    expect((await shop.pass("cat .env; ls conf", base)).output).toBe("s\ntracked");
  });
});

describe("setup", () => {
  test("what a check adds is swept, and what it changes or removes is installed again", async () => {
    const shop = await project({ "src/a.js": "1" }, { setup: INSTALL });
    const dep = "node_modules/dep/lib/index.js";
    await shop.pass("mkdir node_modules/.cache; touch node_modules/.cache/x node_modules/dep/lib/y $TMPDIR/z built");
    shop.write("src/a.js", "2");
    expect(await shop.pass(`${LIST}; ls $TMPDIR`)).toMatchObject({ ranSetup: false, output: `./${dep} ./src/a.js` });
    for (const damage of [`cp -p ${dep} old; echo evil > ${dep}; touch -r old ${dep}`, "rm -r node_modules/dep/lib"]) {
      await shop.pass(damage);
      expect(await shop.pass(`cat ${dep}`)).toMatchObject({ ranSetup: true, output: "good" });
    }
  });

  test("its version of a copied file stands, until a check changes that", async () => {
    const settings = { copy: ["dist"], setup: "echo built > dist/a; rm dist/old" };
    const shop = await project({ ".gitignore": "dist" }, settings);
    shop.sh("mkdir dist; echo copied | tee dist/a dist/old dist/data");
    expect((await shop.pass("cat dist/*; echo x > dist/data")).output).toBe("built\ncopied");
    expect(await shop.pass("cat dist/*; echo x > dist/a")).toMatchObject({ output: "built\ncopied", ranSetup: false });
    expect(await shop.pass("cat dist/*")).toMatchObject({ output: "built\ncopied", ranSetup: true });
  });

  test("another hard link to an installed file is no change, but an edit through it is", async () => {
    const shop = await project({ a: "" }, { setup: "mkdir node_modules; ln ~/stored node_modules/dep" });
    shop.sh("echo good > ~/stored");
    await shop.pass();
    shop.sh("ln ~/stored ~/elsewhere");
    expect((await shop.pass()).ranSetup).toBe(false);
    shop.sh("cp -p ~/stored ~/old; echo evil > ~/stored; touch -r ~/old ~/stored");
    expect((await shop.pass()).ranSetup).toBe(true);
  });

  test("a build runs again when a file that it read changes, or one appears where it looked", async () => {
    const setup = "mkdir dist; cat src/* > dist/all; echo x > notes; touch tests/conftest.py .env.test";
    const shop = await project({ "src/a": "1", notes: "n", "tests/t": "" }, { setup });
    const read = "cat dist/all notes; ls tests; test -e .env.test || echo lost";
    expect(await shop.pass(read)).toMatchObject({ output: "1nt", altered: [] });
    expect(await shop.pass(read)).toMatchObject({ output: "1nt", ranSetup: false });
    shop.write("src/a", "2");
    expect((await shop.pass(read)).output).toBe("2nt");
    shop.write("src/b", "3");
    expect((await shop.pass(read)).output).toBe("23nt");
  });

  test("a build that reads the tree through git depends on all of it", async () => {
    const shop = await project({ "src/a": "1" }, { setup: "git show HEAD:src/a > built" });
    await shop.pass();
    shop.write("src/a", "2");
    expect((await shop.pass("cat built")).output).toBe("2");
  });

  test.each([
    ["npm ci --no-audit", {}, { files: [], folders: [] }],
    ["npm ci && npm run build", {}, "all"],
    ["npm ci", { scripts: { prepare: "tsc" } }, "all"],
    ["pnpm install", { dependencies: { lib: "file:lib" } }, "all"],
  ])("without atimes, %s with %j is taken to read %j", async (command, manifest, reads) => {
    const { repository, dir, sandbox } = await project({ "package.json": manifest });
    const checkout = await TrackedFiles.plan(repository, { dir, records: sandbox.dir }, "HEAD");
    expect(assumedReads(checkout, command)).toEqual(reads);
  });
});

describe("holders", () => {
  test("daemons live until their pass ends, and a setup that starts one is not skipped", async () => {
    const shop = await project({ a: "" }, { setup: `${daemon()} > server` });
    const scratch = await shop.take();
    await scratch.hold("first");
    const pids = (await scratch.output(`cat server; ${daemon()}; ${daemon(linux ? "env: {}" : "")}`)).split("\n");
    expect(pids.map(isAlive)).toEqual([true, true, true]);
    expect(await scratch.hold("second")).not.toBeNull();
    expect(pids.map(isAlive)).toEqual([false, false, false]);
    const server = await scratch.output("cat server");
    await scratch.release();
    expect(isAlive(server)).toBe(false);
  });

  test("a pass that a crash cut off is resumed, unless another job has used its slot", async () => {
    const shop = await project({ a: "" }, { setup: INSTALL });
    const first = await shop.take("run_2.1");
    await first.hold();
    const pid = await first.output(`touch built; ${daemon()}`);
    crash(first);
    const second = await shop.take("run_2.1");
    expect(await second.hold()).toMatchObject({ exitCode: 0 });
    expect([second.resumed, existsSync(join(second.dir, "built")), await second.altered()]).toEqual([true, true, []]);
    crash(second);
    await shop.pass("rm -r node_modules");
    expect(isAlive(pid)).toBe(false);
    const third = await shop.take("run_2.1");
    await third.hold();
    expect([third.resumed, readdirSync(third.dir).sort()]).toEqual([false, [".git", "a", "node_modules"]]);
    await third.release();
  });

  test("each holder has a folder of its own, few are kept, and those of release 0.1.0 are removed", async () => {
    const shop = await project({ a: "" });
    shop.git("worktree", "add", "--detach", join(shop.repository.cache, "../../runners/shop-1/scratch/check-1"));
    const held = await Promise.all([1, 2, 3, 4, 5].map(() => shop.take()));
    expect(new Set(held.map(({ dir }) => dir)).size).toBe(5);
    for (const scratch of held) await scratch.release();
    expect(held.filter(({ dir }) => existsSync(join(dir, "..")))).toHaveLength(3);
    expect(shop.git("worktree", "list").split("\n")).toHaveLength(1);
  });
});

test.each([undefined, "runners/shop-1/agents/run_3"])(
  "an agent's work is committed (old worktree: %s)",
  async (old) => {
    const checks = [{ name: "test", command: "true", junit: "reports/*.xml" }];
    const settings = { checks, copy: [".env"], setup: INSTALL, agent: "cat .env > new; touch reports/out.xml" };
    const shop = await project({ "reports/template.xml": "<a/>", ".gitignore": ".env\nnode_modules\n" }, settings);
    const { repository } = shop;
    shop.write(".env", "secret");
    shop.git("config", "submodule.recurse", "true");
    const expected = join(repository.cache, old ? `../../${old}` : "agents/run_3");
    if (old) shop.git("worktree", "add", "--detach", expected);
    const job = { id: "run_3.1", branch: "waybill/run_3", pinned: { head: shop.git("rev-parse", "HEAD") } };
    const result = await runAgent(shop.execution(job.id), repository, { ...job, commitMessage: "Work" }, shop.config());
    expect(result.changed).toBe(true);
    expect(agentFolder(repository, job.id)).toBe(expected);
    expect(readFileSync(join(expected, "new"), "utf8")).toBe("secret");
    await removeAgentWorktree(shop.execution("run_3.2"), repository, job, shop.config());
    expect(shop.git("ls-tree", "-r", "--name-only", job.branch)).toBe(".gitignore\nnew\nreports/template.xml");
    expect(existsSync(expected)).toBe(false);
  },
);
