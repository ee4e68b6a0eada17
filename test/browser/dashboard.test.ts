import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { expectAccessible, launchBrowser } from "../support/browser.mjs";
import { Sandbox, until } from "../support/sandbox.mjs";
import { fix, GET, RUN, slugRepo } from "../support/slug.mjs";

const sandbox = new Sandbox();
let repo, server, browser, page, viewer, admin, agent, agentToken, failed, doubtful, sessionId;
const complaints: string[] = [];

/** If any of this became markup, the page would hold an element of class `injected`. */
const markup = (where: string) => `${where}"></title></textarea><img class="injected" src=x>`;
const [GOAL, TOOL, NOTE, OUTPUT] = ["goal", "tool", "note", "output"].map(markup);
const DAY = 86_400_000;
const YESTERDAY = Math.floor(Date.now() / DAY) * DAY - DAY;
const HOLD = 'version: "1"\ndefault: allow\ntools:\n  record_learning: { approval: true }\n';

/** Sessions in which Edit fails after one tool and never after Read. The first is longer than a page. */
function log(): string {
  const round = ["Read", "Edit", TOOL, "Edit"];
  const calls = Array.from({ length: 12 }, (_, session) =>
    Array.from({ length: session ? 8 : 120 }, (_, at) => ({
      sessionId: `logs/${session}`,
      toolName: round[at % 4],
      timestamp: YESTERDAY + session * 600_000 + at * 1000,
      ...(at % 4 === 3 ? { resultStatus: "error", error: "File has not been read" } : { resultStatus: "success" }),
    })),
  );
  return calls.flatMap((session) => session.map((call) => JSON.stringify(call))).join("\n");
}

async function newPage() {
  const opened = await (await browser.newContext({ baseURL: server.url })).newPage();
  opened.setDefaultTimeout(20_000);
  opened.on("pageerror", (error) => complaints.push(error.message));
  opened.on("console", (message) => /Content.Security.Policy/i.test(message.text()) && complaints.push(message.text()));
  return opened;
}

async function press(name: string | RegExp, on = page, role = "button") {
  await Promise.all([on.waitForEvent("load"), on.getByRole(role, { name }).first().click()]);
}

async function signIn(on, token: string) {
  await on.getByLabel("token").fill(token);
  await press("Sign in", on);
}

/** Keeps a run's page as it is, as in a tab that has not yet refreshed. */
const freeze = (on) => on.evaluate("window.fetch = () => new Promise(() => {})");
const text = (on = page) => on.locator("main").textContent();
const grant = async (name: string, kind: string) => (await server.api("POST", "/api/grants", { name, kind })).token;
const learn = (key: string) => agent("record_learning", { key, content: NOTE, category: "gotcha" });

beforeAll(async () => {
  repo = await slugRepo(
    sandbox,
    "slug",
    { allow: ["node *"] },
    {
      "say.cjs": `console.log(${JSON.stringify(OUTPUT)})`,
      "wait.cjs": `console.log("first words"); setInterval(() => require("fs").existsSync(process.argv[2]) && process.exit(), 50)`,
    },
  );
  [server, browser] = await Promise.all([sandbox.up({ repo }), launchBrowser()]);
  expect((await server.cli(["import", sandbox.write("log.jsonl", log())])).stdout).toContain("Imported 208 calls");
  // The cron fires at start, and writes yesterday's report.
  server.child.kill();
  await server.exited;
  server = await server.restart();
  agentToken = await grant("coder", "agent");
  [{ call: admin }, { call: agent }] = await Promise.all([
    server.connect(server.adminToken),
    server.connect(agentToken),
  ]);

  repo.git("checkout", "-qB", "work");
  failed = await admin(RUN, { goal: GOAL, implementation: { commands: [{ label: "say", command: "node say.cjs" }] } });
  repo.edit("test/slug.test.js", '"one-more-time"', '"one-more time"');
  doubtful = await admin(RUN, { goal: "Change the rule" });
  repo.git("checkout", "-q", ".");

  ({ sessionId } = await agent("start_dogfood_session", { loopType: "weekly_reset", repo: NOTE }));
  await agent("record_manual_correction", { sessionId, field: "title", correctionType: "tone", afterValue: NOTE });
  await agent("end_dogfood_session", { sessionId, notes: NOTE });
  const dimensions = ["truth", "compression", "anticipation", "output", "delegation", "trust"];
  await agent("judge_session", { sessionId, ...Object.fromEntries(dimensions.map((name) => [`${name}Quality`, 2])) });
  await agent("classify_failure", { sessionId, symptom: NOTE, rootCause: "A stale index", systemLayer: "ingestion" });

  await server.api("PUT", "/api/policies/default", { source: `# ${NOTE}\n${HOLD}` });
  await expect(learn("first")).rejects.toThrow(/Held for approval/);

  [page, viewer] = await Promise.all([newPage(), newPage()]);
  await page.goto((await server.cli(["dashboard"])).stdout.trim());
  await viewer.goto("/sign-in");
  await signIn(viewer, await grant("reader", "viewer"));
  await until(async () => (await page.request.get(`/patterns/reports/daily/${YESTERDAY}`)).ok());
});

afterAll(async () => {
  await browser?.close();
  await sandbox.close();
});

async function expectSound(on) {
  await expectAccessible(on);
  expect(complaints.splice(0)).toEqual([]);
}

describe("each page shows its data as text, is accessible in light and dark, and fits a phone", () => {
  const pages: Record<string, [() => string, string[]]> = {
    home: [() => "/", ["record_learning", "Change the rule", "under the threshold", `${TOOL} → Edit`]],
    runs: [() => "/runs", [GOAL, "needs attention"]],
    "runs by repository": [() => "/runs?groupBy=repo", ["Runs by repository", "slug"]],
    "a failed run": [() => `/runs/${failed.runId}`, [GOAL, OUTPUT, "joins three words", "2/3", "whole and sealed"]],
    dogfood: [() => "/dogfood", ["Gate: fail", "overall: 2", NOTE, "A stale index"]],
    "dogfood by repository": [() => "/dogfood?groupBy=repo", ["The gate by repository", "weekly_reset: 2 over"]],
    "a dogfood session": [() => `/dogfood/${sessionId}`, [NOTE, "Scored 2 of 5", "record_manual_correction"]],
    patterns: [() => "/patterns", [`${TOOL} → Edit: 52 times, 100% failed`, "52 of 52"]],
    "a pair": [() => `/patterns/pair?${new URLSearchParams({ from: TOOL, to: "Edit" })}`, [TOOL, "logs/"]],
    "a mined session": [() => "/patterns/session?id=logs/1", [TOOL, "File has not been read"]],
    reports: [() => "/patterns/reports", ["Waybill daily report", "208"]],
    "a past report": [() => `/patterns/reports/daily/${YESTERDAY}`, ["208 calls in 12 sessions", TOOL]],
    gateway: [() => "/gateway", ["waybill server add", "coder", "record_learning"]],
    approvals: [() => "/gateway/approvals", [NOTE, "approval_"]],
    decisions: [() => "/gateway/decisions", ["record_learning", "default@1"]],
    "decisions by grant": [() => "/gateway/decisions?groupBy=grant", ["Decisions by grant", "coder"]],
    policy: [() => "/gateway/policies/default", [NOTE, "Version 1 is in force"]],
    "a policy's version": [() => "/gateway/policies/default/versions/0", ["execute_rate", "Roll back"]],
    "sign-in": [() => "/sign-in", ["waybill dashboard"]],
    "an error": [() => `/dogfood/${encodeURIComponent(NOTE)}`, ["Not found", NOTE]],
  };
  test.each(Object.keys(pages))("%s", async (name) => {
    const [path, expected] = pages[name];
    const response = await page.goto(path());
    expect(response.status()).toBe(name === "an error" ? 404 : 200);
    expect(response.headers()).toMatchObject({
      "content-security-policy": expect.stringContaining("default-src 'none'; script-src 'self'; style-src 'self';"),
      "referrer-policy": "same-origin",
      "cache-control": "no-store",
    });
    const shown = await text();
    for (const words of expected) expect(shown).toContain(words);
    await expectSound(page);
  });
});

test("the flow leads to a session, whose calls page; decisions filter", async () => {
  await page.setViewportSize({ width: 1280, height: 800 });
  await page.goto("/patterns");
  await page.locator(".flow a.heat-3").focus();
  await Promise.all([page.waitForEvent("load"), page.keyboard.press("Enter")]);
  expect(await page.locator("h1").textContent()).toBe(`${TOOL} → Edit`);
  await press(/^logs\//, page, "link");
  expect(await text()).toContain("File has not been read");
  await page.goto("/patterns/session?id=logs/0");
  await press("Next page", page, "link");
  expect(await page.locator("tbody tr").count()).toBe(20);

  await page.goto("/gateway/decisions");
  await page.locator("[name=decision]").selectOption("held");
  await press("Filter");
  expect(await page.locator("tbody code").allTextContents()).toEqual(["record_learning"]);
});

test("a group leads to its own rows, and the filter outlasts a change of tab", async () => {
  await page.goto("/dogfood");
  await page.getByLabel("Group by").selectOption("repo");
  await press("Filter");
  await press(NOTE, page, "link");
  await press(/^fixed$/, page, "link");
  expect(await page.locator("[name=repo]").inputValue()).toBe(NOTE);
  expect(await text()).toContain("Gate, for this filter: fail");
  expect(await page.getByLabel("Sessions, newest first").locator("tbody tr").count()).toBe(1);
  await page.goto(`/runs?${new URLSearchParams({ repo: NOTE })}`);
  expect(await text()).toContain("No run matches.");
});

test("an example opens at its call, a triple has its own page, and a phone gets the flow as a list", async () => {
  await page.goto("/patterns");
  await page.getByRole("region", { name: "Commonest errors" }).getByRole("link").first().click();
  expect(await page.locator("tr:has(#found)").textContent()).toContain("File has not been read");
  await page.goto(`/patterns/session?id=logs/0&at=${YESTERDAY + 111_000}#found`);
  expect(await page.locator("#found").textContent()).toBe("112");

  await page.goto(`/patterns/pair?${new URLSearchParams({ from: "Edit", to: TOOL })}`);
  await press("Edit", page, "link");
  expect(await page.locator("h1").textContent()).toBe(`Edit → ${TOOL} → Edit`);

  await page.setViewportSize({ width: 375, height: 700 });
  await page.goto("/patterns");
  expect([await page.locator(".flow").isVisible(), await page.locator(".flow-list a").first().isVisible()]).toEqual([
    false,
    true,
  ]);
});

test("a report is narrowed to some days, and its finding is marked fixed", async () => {
  const wait = { toolName: "Edit", agent: "claude", repo: NOTE, durationMs: 60_000, waitedMs: 60_000 };
  await server.api("POST", "/api/calls", {
    calls: [1, 2, 3].map((n) => ({ ...wait, sessionId: `w${n}`, timestamp: YESTERDAY - 3 * DAY })),
  });
  await page.goto("/patterns/reports/now");
  await page.getByLabel("Last day").fill(new Date(YESTERDAY - 3 * DAY).toISOString().slice(0, 10));
  await page.getByLabel("Group by").selectOption("repo");
  await press("Show");
  for (const words of ["3 calls in 3 sessions", "acceptEdits", `${NOTE}: 3 calls`])
    expect(await text()).toContain(words);
  await expectSound(page);
  await press(/^Mark fixed/);
  expect(await page.getByRole("button", { name: /^Mark fixed/ }).count()).toBe(0);
  await press("Undo");
  await press("Back to the report", page, "link");
  await press(/^Mark fixed/);
  await press("Back to the report", page, "link");
  expect(await text()).toContain("Marked fixed on");
  expect(await text()).not.toContain("acceptEdits");
});

test("a case shows its fixes, and the status that a person sets stands", async () => {
  const { caseId } = await agent("classify_failure", {
    sessionId,
    symptom: "Slow",
    rootCause: "r",
    systemLayer: "ingestion",
  });
  const attempt = (replayProof) =>
    agent("record_fix_attempt", {
      caseId,
      failureClass: "c",
      rootCause: "r",
      layerCorrected: "ingestion",
      description: NOTE,
      replayProof,
    });
  await attempt({ priorScore: 2, newScore: 4 });
  await page.goto("/dogfood");
  expect(await page.getByRole("alert").getByRole("link").textContent()).toBe(sessionId);
  await press(caseId, page, "link");
  for (const words of ["claimed fixed", NOTE, "2 before, 4 after"]) expect(await text()).toContain(words);
  await expectSound(page);
  for (const [status, proof] of [
    ["open", { priorScore: 2, newScore: 5 }],
    ["fixed", undefined],
  ]) {
    await page.goto(`/dogfood/cases/${caseId}`);
    await page.getByLabel("Status of").selectOption(status);
    await press("Set");
    expect((await attempt(proof)).caseStatus).toBe(status);
  }
});

describe("signing in", () => {
  test("a link works once, and only a person gets one", async () => {
    expect((await sandbox.cli(["dashboard"])).stderr).toContain("A person has to");
    const { url } = (await server.cli(["dashboard", "--json"])).json();
    const other = await newPage();
    await other.goto(url);
    expect(await other.locator("h1").textContent()).toBe("Home");
    await press("Sign out", other);
    await other.goto(url);
    expect(await text(other)).toContain("already used");

    await other.goto("/runs?status=failed");
    await signIn(other, agentToken);
    expect(await text(other)).toContain("does not open the dashboard");
    await signIn(other, server.adminToken);
    expect(other.url()).toBe(`${server.url}/runs?status=failed`);
  });

  test.each(["https://example.com/", "//example.com", "/\\example.com", "/.//example.com", "/\t/example.com"])(
    "next=%j stays on this site",
    async (next) => {
      const body = new URLSearchParams({ token: server.adminToken, next });
      const response = await fetch(`${server.url}/sign-in`, { method: "POST", body, redirect: "manual" });
      expect(response.headers.get("location")).toBe("/");
    },
  );

  test("the API beside the pages still answers in JSON, and takes no cookie", async () => {
    const response = await page.request.get("/api/whoami");
    expect(await response.json()).toMatchObject({ error: { code: "unauthenticated" } });
    expect(response.headers()["content-security-policy"]).toBeUndefined();
  });
});

test("no action is open to a viewer, or to a form without its CSRF field", async () => {
  const actions = new Set([`/runs/${failed.runId}/cancel`]);
  for (const path of [`/runs/${doubtful.runId}`, "/dogfood", "/gateway/policies/default", "/gateway/approvals"]) {
    await page.goto(path);
    for (const form of await page.locator("main form[method=post]").all())
      actions.add(await form.getAttribute("action"));
    expect((await viewer.goto(path)).status()).toBe(path.endsWith("approvals") ? 403 : 200);
    expect(await viewer.locator("main form[method=post]").count()).toBe(0);
  }
  await viewer.goto("/gateway");
  expect(await text(viewer)).toContain("record_learning");
  expect(await text(viewer)).not.toContain("injected");
  const csrf = await viewer.locator("[name=csrf]").inputValue();
  expect(actions.size).toBe(7);
  for (const action of actions) {
    for (const [who, form, why] of [
      [page, {}, "out of date"],
      [viewer, { csrf }, "needs an admin"],
    ]) {
      const response = await who.request.post(action, { form });
      expect([action, response.status(), await response.text()]).toEqual([action, 403, expect.stringContaining(why)]);
    }
  }
});

describe("actions", () => {
  test("accept is bound to the tree that was shown", async () => {
    const { runId } = doubtful;
    await page.goto(`/runs/${runId}`);
    await freeze(page);
    repo.edit("test/slug.test.js", '"one-more-time"', "'one-more time'");
    const { tree } = (await admin("resume_delivery_run", { runId })).verification;
    await press(/^Accept/);
    expect(await text()).toContain("Look at it again");
    await page.goto(`/runs/${runId}`);
    await page.getByLabel("Reason for accepting").fill(NOTE);
    await press(/^Accept/);
    expect(await text()).toContain(`Accepted by owner (${NOTE})`);
    expect((await admin(GET, { runId })).verification).toMatchObject({ acceptedBy: "owner", tree });
    repo.git("checkout", "-q", ".");
  });

  test("a rejected run leaves Home, and a page that was open before cannot accept it", async () => {
    repo.edit("test/slug.test.js", '"one-more-time"', "`one-more time`");
    repo.write("waybill.json", { ...JSON.parse(repo.read("waybill.json")), allow: [] });
    const { runId, status } = await admin(RUN, { goal: "Loosen the rule" });
    repo.git("checkout", "-q", ".");
    expect(status).toBe("needs_attention");
    const stale = await page.context().newPage();
    await Promise.all([page.goto(`/runs/${runId}`), stale.goto(`/runs/${runId}`)]);
    await freeze(stale);
    await expectSound(page);
    await page.getByLabel("Reason for rejecting").fill(NOTE);
    await press("Reject");
    expect(await text()).toContain(`Rejected by owner (${NOTE})`);
    expect(await page.locator("main button").allTextContents()).toEqual(["Resume"]);
    await expectSound(page);
    await press(/^Accept/, stale);
    expect(await text(stale)).toContain("owner has rejected this run");
    await stale.close();
    await page.goto("/");
    expect(await page.locator(`[aria-label="Stopped runs"] a[href$="${runId}"]`).count()).toBe(0);
  });

  test("a run that fails only as its base does can be accepted", async () => {
    repo.write("NOTES.md", "Unrelated to the failing test.");
    const { runId, path } = await admin(RUN, { goal: "Add notes" });
    repo.git("clean", "-qf", "NOTES.md");
    await page.goto(`/runs/${runId}`);
    for (const words of ["No failure is new", "Fails: ", path]) expect(await text()).toContain(words);
    await press(/^Accept/);
    expect(await text()).toMatch(/Accepted, not verified\..*Accepted tree/s);
  });

  test("a run is cancelled and resumed, and its page follows it without loading again", async () => {
    fix(repo);
    const commands = [{ label: "wait", command: `node wait.cjs ${sandbox.path("go")}` }];
    const { runId } = await admin(RUN, { goal: "Wait", implementation: { commands }, waitSeconds: 0 });
    await page.goto(`/runs/${runId}`);
    await page.locator("pre", { hasText: "first words" }).waitFor({ state: "attached" });
    await press("Cancel run");
    expect((await admin(GET, { runId })).status).toBe("cancelled");
    await press("Resume");
    await page.evaluate("window.sameDocument = true");
    expect(await text()).not.toContain("Verified.");
    sandbox.write("go", "");
    await page.locator(".notice", { hasText: "Verified." }).waitFor();
    expect(await page.evaluate("window.sameDocument")).toBe(true);
    expect(await text()).toMatch(/3\/3.*slug\.js/s);
    await expectSound(page);
  });

  test("a held call is approved, and another rejected", async () => {
    await page.goto("/gateway/approvals");
    await expect(learn("second\u202e")).rejects.toThrow(/Held for approval/);
    await page.reload();
    await page.getByLabel("Note for the agent").first().pressSequentially("Go on\n");
    await page.getByRole("button", { name: "Approve once" }).first().dblclick({ delay: 150, noWaitAfter: true });
    await page.getByText(/was approved by owner.*Go on/).waitFor();
    await expectSound(page);
    await learn("first");
    await press("Back to the waiting calls", page, "link");
    expect(await text()).toMatch(/1 call waiting.*second\\u\{202e\}/s);
    await page.getByLabel("Note for the agent").fill("Not today");
    await press("Reject");
    await expect(learn("second\u202e")).rejects.toThrow(/Not today/);
    await page.goto("/gateway/decisions?tool=+LEARN&grant=+&decision=denied");
    expect(await text()).toContain("rejected this call: owner. Not today");
    await press("default@1", page, "link");
    expect(await text()).toContain("This version is in force");
  });

  test("a tool is allowed for an hour, until that is ended", async () => {
    await expect(learn("third")).rejects.toThrow(/Held for approval/);
    await page.goto("/gateway/approvals");
    await press("Allow this tool for an hour");
    await learn("fourth");
    expect((await server.cli(["approvals"])).stdout).toContain("call record_learning on waybill for another");
    await press("Back to the waiting calls", page, "link");
    await expectSound(page);
    await press(/may call record_learning/, page, "link");
    await press("End this allowance now");
    await expect(learn("fifth")).rejects.toThrow(/Held for approval/);
  });

  test("a policy is checked, tried in shadow and applied", async () => {
    const source = '\nversion: "1"\ndefault: deny\n';
    const stored = () => server.api("GET", "/api/policies/default");
    await page.goto("/gateway/policies/default");
    await page.locator("textarea").fill(`${source}toolz: {}`);
    await press("Apply");
    expect(await page.getByRole("alert").textContent()).toContain("toolz");
    expect(await page.locator("textarea").inputValue()).toBe(`${source}toolz: {}`);
    await page.locator("textarea").fill(source);
    await press("Check");
    expect(await text()).toContain("No mistakes");
    expect(await stored()).toMatchObject({ version: 1, shadow: null });
    await press("Try in shadow");
    await agent("get_failure_triage");
    await page.reload();
    expect(await text()).toMatch(/would have stopped.*get_failure_triage/s);
    await press("Apply");
    expect(await stored()).toMatchObject({ version: 3, source });
  });

  test("a stale page applies nothing and keeps its text, and an old version is rolled back to", async () => {
    const [mine, theirs] = ["mine", "theirs"].map((who) => `version: "1"\ndefault: deny # ${who}\n`);
    await page.goto("/gateway/policies/default");
    await server.api("PUT", "/api/policies/default", { source: theirs });
    await page.locator("textarea").fill(mine);
    await press("Apply");
    expect(await text()).toMatch(/made version 4 since you opened this.*# theirs/s);
    expect(await page.locator("textarea").inputValue()).toBe(mine);
    await press("Apply");
    await press("Version 4", page, "link");
    await press("Roll back to this version");
    expect(await server.api("GET", "/api/policies/default")).toMatchObject({ version: 6, source: theirs });
  });

  test("a failure case's status is set", async () => {
    await page.goto("/dogfood");
    await page.getByLabel("Status of").selectOption("wont_fix");
    await press(/^Set$/);
    expect(await text()).not.toContain("A stale index");
    expect((await admin("get_failure_triage", { status: "wont_fix" })).totalCases).toBe(1);
  });
});

test("a new workspace sees none of this, and is told how to begin", async () => {
  const other = await newPage();
  await other.goto("/sign-in");
  await signIn(other, (await server.api("POST", "/api/workspaces", { name: "empty" })).token);
  for (const [path, words] of [
    ["/", "Nothing needs a person"],
    ["/runs", "waybill setup"],
    [`/runs/${failed.runId}`, "Not found"],
    ["/dogfood", "start_dogfood_session"],
    ["/patterns", "waybill import"],
    ["/patterns/session?id=logs/0", "Not found"],
    ["/patterns/reports/now", "waybill import"],
    [`/patterns/reports/daily/${YESTERDAY}`, "Not found"],
    ["/gateway/decisions", `${server.url}/mcp`],
  ]) {
    await other.goto(path);
    expect(await text(other)).toContain(words);
  }
});
