import { afterAll, expect, test } from "vitest";
import { Sandbox } from "../support/sandbox.mjs";

const sandbox = new Sandbox();
afterAll(() => sandbox.close());

/** The exit code, and whatever is not in order by its check. */
async function doctor(cwd, env = {}) {
  const { code, json } = await sandbox.cli(["doctor", "--json"], { cwd, env });
  const wrong = json().findings.filter(({ status }) => status !== "ok");
  return { code, ...Object.fromEntries(wrong.map((it) => [it.check, `${it.status}: ${it.message} ${it.fix}`])) };
}
const says = (pattern) => expect.stringMatching(pattern);

test("without git, a repository or a server, it says which", async () => {
  const server = says(/^fault.*waybill up/);
  expect(await doctor(sandbox.dir)).toEqual({ code: 1, repository: says(/^fault.*not in a git repository/), server });
  expect(await doctor(sandbox.dir, { PATH: sandbox.dir })).toEqual({ code: 1, git: says(/^fault.*Install/), server });
  expect((await sandbox.cli(["doctor"])).stdout).toMatch(/fault +server +No local Waybill is running.\n +Start one/);
});

test("following its advice leads from a bare repository to a clean bill", async () => {
  const repo = sandbox.repo("repo");
  const server = await sandbox.up();
  const runner = says(/^fault.*waybill runner/);
  expect(await doctor(repo.dir)).toEqual({ code: 1, config: says(/^fault.*waybill init/), runner });

  await sandbox.runner(server, repo);
  repo.write("waybill.json", { checks: [{ name: "test" }] });
  expect(await doctor(repo.dir)).toEqual({ code: 1, config: says(/^fault.*checks\.0\.command/) });
  repo.write("waybill.json", {});
  expect(await doctor(repo.dir)).toEqual({
    code: 1,
    config: says(/^fault.*Commit waybill.json to main/),
    checks: says(/^fault/),
  });
  repo.write("waybill.json", { checks: [{ name: "test", command: "true" }] });
  repo.commit();
  expect(await doctor(repo.dir)).toEqual({ code: 0, checks: says(/^warning.*"junit"/) });
  repo.write("waybill.json", { checks: [{ name: "test", command: "true", junit: "junit.xml" }] });
  expect(await doctor(repo.dir)).toMatchObject({ code: 0, config: says(/^warning.*differs/) });
  repo.commit();
  expect(await doctor(repo.dir)).toEqual({ code: 0 });

  const withToken = (token) => doctor(repo.dir, { WAYBILL_URL: server.url, WAYBILL_TOKEN: token });
  expect(await withToken("wrong")).toEqual({ code: 1, token: says(/^fault.*unknown or revoked/) });
  expect(await withToken(server.runnerToken)).toEqual({ code: 0, token: says(/^warning.*kind runner/) });
  await server.kill();
  expect(await withToken(server.agentToken)).toEqual({ code: 1, server: says(/^fault.*cannot be reached/) });
});
