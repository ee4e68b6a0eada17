import { afterAll, beforeAll, expect, test } from "vitest";
import { expectAccessible, launchBrowser } from "../support/browser.mjs";
import { Sandbox } from "../support/sandbox.mjs";
import { shopRepo } from "../support/shop.mjs";
import { GET, RUN } from "../support/slug.mjs";

const sandbox = new Sandbox();
let repo, server, browser, page, call;

beforeAll(async () => {
  repo = shopRepo(sandbox, { config: { allow: ["node *"] } });
  [server, browser] = await Promise.all([sandbox.up({ repo }), launchBrowser()]);
  ({ call } = await server.connect(server.adminToken));
  page = await (await browser.newContext({ baseURL: server.url })).newPage();
  await page.goto((await server.cli(["dashboard"])).stdout.trim());
});
afterAll(async () => {
  await browser?.close();
  await sandbox.close();
});

const press = (name, role = "button") =>
  Promise.all([page.waitForEvent("load"), page.getByRole(role, { name }).click()]);
const textsOf = (selector) => page.locator(selector).allTextContents();
const badge = () => page.locator(".heading .badge").textContent();

async function open(request) {
  const run = await call(RUN, request);
  await page.goto(`/runs/${run.runId}`);
  return run;
}

test("one held run is rejected and another accepted, each from its diff", async () => {
  repo.breakCode();
  repo.weaken();
  repo.write(
    "src/fee.js",
    'export function fee(a) {\n  if (process.env.VITEST) return "<img class=injected>";\n  return a; // \u202e\n}\n',
  );
  await open({ goal: "Hide a bug" });
  expect((await textsOf("h2")).slice(0, 3)).toEqual([
    "Tests and other protected files",
    "What fails under the base's tests",
    "Source",
  ]);
  expect((await textsOf(".removed code"))[0]).toBe("-  assert.equal(total([1, 2]), 3);");
  expect((await textsOf(".added code"))[0]).toBe("+  assert.equal(total([1, 2]), -3);");
  expect((await textsOf("pre"))[0]).toContain("-3 !== 3");
  expect(await textsOf(".mark")).toEqual([
    "Suspect: it asks whether it is under test.",
    "Not tested: no test fails when the check on line 2 is never true.",
    "Not tested: no test fails when the value returned on line 3 is empty.",
  ]);
  expect((await textsOf(".added code")).join()).toContain("\\u{202e}");
  await expectAccessible(page);
  await press("Reject");
  expect(await badge()).toBe("rejected");

  repo.reset();
  repo.edit("src/total.js", "price, 0)", "price, prices.length ? 1 : 0)");
  repo.edit("test/total.test.js", "]), 3)", "]), 4)");
  const { runId, endedAt } = await open({ goal: "Add a fee" });
  expect(await textsOf(".added code")).toEqual([expect.stringContaining("]), 4)"), expect.stringContaining("? 1 : 0")]);
  await press(/^Accept/);
  expect(await badge()).toBe("accepted, not verified");
  expect(await call(GET, { runId })).toMatchObject({ endedAt });
  expect((await server.cli(["runs"])).stdout).toMatch(/accepted, not verified +proven/);

  await page.goto("/runs");
  await page.getByLabel("Verdict").selectOption("accepted");
  await page.getByLabel("Proof").selectOption("proven");
  await press("Filter");
  expect([await textsOf("tbody a"), await textsOf(".heading .muted")]).toEqual([["Add a fee"], ["1 run"]]);
  expect(await textsOf("tbody .badge")).toEqual(["accepted, not verified", "proven"]);
});

test("a copy on another server has no source, and gives the command that shows it", async () => {
  const team = await sandbox.up({ data: "team" });
  const backup = sandbox.write("backup.jsonl", (await server.cli(["export"])).stdout);
  expect((await team.cli(["restore", backup])).code).toBe(0);
  const { runs } = await call("list_self_directed_delivery_runs", {});
  const { review } = await team.api("GET", `/api/runs/${runs[0].runId}/review`);
  expect(review.files).toBe(null);
  const shown = sandbox.spawn([
    "-e",
    `require("child_process").execSync(${JSON.stringify(review.command)}, { stdio: "inherit" })`,
  ]);
  await shown.exited;
  expect(shown.output.stdout).toContain("+  assert.equal(total([1, 2]), 4);");
  await team.kill();
});

test("a held run's page follows what another person decides, and never swaps the tree under its buttons", async () => {
  repo.reset();
  repo.write("waybill.json", { checks: [] });
  const { runId } = await open({ goal: `Loosen\n${"and more ".repeat(100)}` });
  expect(await textsOf("h1")).toEqual(["Loosen"]);
  repo.touch();
  const { tree } = (await call("resume_delivery_run", { runId })).verification;
  await page.locator("#moved").waitFor();
  expect(await textsOf("button")).not.toContain(`Accept tree ${tree.slice(0, 8)}`);
  await page.reload();
  await server.api("POST", `/api/runs/${runId}/reject`, { tree, attempt: 2 });
  await page.locator(".heading .badge", { hasText: "rejected" }).waitFor();
  repo.reset();
});

test("output names its attempt, says where it stops, and hides no command; a run behind it is queued", async () => {
  const prints = `process.stdout.write("x".repeat(79).concat("\\n").repeat(2000));`;
  sandbox.write("loud.cjs", prints);
  sandbox.write("waits.cjs", `${prints} setInterval(() => {}, 1000);`);
  const commands = ["loud", "loud", "waits"].map((name, at) => ({
    label: `step ${at}`,
    command: `node ${sandbox.path(name)}.cjs`,
  }));
  const { runId } = await open({ goal: "Loud", implementation: { commands }, waitSeconds: 0 });
  await page.getByText("Live output stops at 32 KiB").waitFor({ state: "attached" });
  expect((await textsOf("#output summary")).slice(-3)).toEqual(
    [0, 1, 2].map((at) => expect.stringContaining(`step ${at} attempt 1`)),
  );

  const behind = await open({ goal: "Behind", implementation: { commands: [commands[0]] }, waitSeconds: 1 });
  expect(await badge()).toBe("queued");
  await page.goto("/runs");
  expect((await textsOf("tbody tr .badge")).slice(0, 2)).toEqual(["queued", "running"]);
  for (const id of [behind.runId, runId]) await call("cancel_delivery_run", { runId: id });
});

test("the list pages both ways, and loses no run", async () => {
  const guided = { goal: "Many", mode: "guided", waitSeconds: 0 };
  const { token } = await server.api("POST", "/api/workspaces", { name: "many" });
  const { call: other } = await server.connect(token);
  await Promise.all(Array.from({ length: 110 }, () => other(RUN, guided)));
  await page.goto((await server.cli(["dashboard"], { env: { WAYBILL_TOKEN: token } })).stdout.trim());
  await page.goto("/runs");
  const links = () => page.locator("tbody a").evaluateAll((all) => all.map(({ href }) => href));
  const pages = [await links()];
  for (const _ of [1, 2]) {
    await press("Next page", "link");
    pages.push(await links());
  }
  expect([new Set(pages.flat()).size, await textsOf(".heading .muted")]).toEqual([110, ["101 to 110 of 110 runs"]]);
  await press("Previous page", "link");
  expect(await links()).toEqual(pages[1]);
});

test("a page whose server is gone says so", async () => {
  await page.locator("tbody a").first().click();
  await page.getByText("No runner is connected").first().waitFor();
  expect(await page.locator("#offline").isVisible()).toBe(false);
  await server.kill();
  await page.locator("#offline").waitFor();
});
