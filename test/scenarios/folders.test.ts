import { symlinkSync } from "node:fs";
import { afterAll, beforeAll, expect, test } from "vitest";
import { Sandbox } from "../support/sandbox.mjs";
import { BROKEN, folderAt, shopRepo } from "../support/shop.mjs";
import { RUN } from "../support/slug.mjs";

const sandbox = new Sandbox();
let served, worktree, clone, server, call;

beforeAll(async () => {
  served = shopRepo(sandbox, { name: "shop" });
  [worktree, clone] = [folderAt(sandbox, "linked tree"), folderAt(sandbox, "elsewhere/shop")];
  served.git("worktree", "add", "-qb", "linked", worktree.dir);
  served.git("clone", "-q", served.dir, clone.dir);
  for (const folder of [worktree, clone]) folder.write("src/total.js", BROKEN);
  server = await sandbox.up({ repo: served });
  ({ call } = await server.connect(server.adminToken));
});
afterAll(() => sandbox.close());

const doctorsRunner = async ({ dir }) =>
  (await sandbox.cli(["doctor", "--json"], { cwd: dir })).json().findings.find(({ check }) => check === "runner");

test("one runner serves every worktree of its repository, and the result names the one that was checked", async () => {
  symlinkSync(worktree.dir, sandbox.path("alias"));
  const run = await call(RUN, { goal: "x", cwd: sandbox.path("alias/src") });
  expect(run).toMatchObject({ status: "failed", checkout: "shop", path: worktree.dir });
  expect(await call(RUN, { goal: "x" })).toMatchObject({ status: "completed", path: served.dir });
  expect((await doctorsRunner(worktree)).status).toBe("ok");
});

test("a folder that no runner serves is refused, whatever its name, and doctor says so", async () => {
  const nested = shopRepo(sandbox, { name: "shop/nested" });
  for (const cwd of [clone.dir, nested.dir, sandbox.dir, sandbox.path("absent")]) {
    await expect(call(RUN, { goal: "x", cwd })).rejects.toThrow(/[Nn]o runner serves/);
  }
  await expect(call(RUN, { goal: "x", cwd: clone.dir, checkout: "shop" })).rejects.toThrow(clone.dir);
  served.git("clean", "-qffd");
  expect((await doctorsRunner(clone)).status).toBe("fault");
});

test.each([[["check"]], [["run", "Look"]]])(
  "`waybill %j` means this folder, and the standing runner stays",
  async (words) => {
    for (const { dir } of [worktree, clone]) {
      const { code, json } = await sandbox.cli([...words, "--json"], { cwd: dir });
      expect([code, json().path]).toEqual([1, dir]);
    }
    expect((await sandbox.cli([...words, "--json"], { cwd: served.dir })).code).toBe(0);
    expect(await call(RUN, { goal: "x" })).toMatchObject({ status: "completed", path: served.dir });
    expect(server.output.stderr).toBe("");
  },
);

test("a failed check of a folder is resumed there", async () => {
  const { runId } = await sandbox.check(worktree);
  worktree.write("src/total.js", served.read("src/total.js"));
  const { code, json } = await sandbox.cli(["resume", runId, "--json"], { cwd: worktree.dir });
  expect([code, json().path, json().attempt]).toEqual([0, worktree.dir, 2]);
});

test("two clones of one name are two checkouts", async () => {
  await sandbox.runner(server, clone);
  const { checkouts } = await server.api("GET", "/api/checkouts");
  const online = checkouts.filter((checkout) => checkout.online).map(({ path }) => path);
  expect(online).toEqual(expect.arrayContaining([served.dir, clone.dir]));
  expect(await call(RUN, { goal: "x", cwd: clone.dir })).toMatchObject({ status: "failed", path: clone.dir });
  expect(await call(RUN, { goal: "x", cwd: served.dir })).toMatchObject({ status: "completed", path: served.dir });
});
