import { createHmac } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { afterAll, beforeAll, expect, test } from "vitest";
import { receiver } from "../support/receiver.mjs";
import { Sandbox, until } from "../support/sandbox.mjs";
import { RUN } from "../support/slug.mjs";

const DAY = 86_400_000;
const sandbox = new Sandbox();
const hooks = {};
let server, inbox, yesterday;

const posts = (name) => inbox.requests.filter(({ url }) => url === `/${name}`);
/** On a Monday, yesterday's calls make a weekly report too. */
const dailies = (name) => posts(name).filter(({ headers }) => headers["webhook-id"].startsWith("report-daily"));

async function addHook(name, format, token = server.adminToken) {
  hooks[name] = {
    token,
    ...(await server.api("POST", "/api/webhooks", { url: `${inbox.url}/${name}`, format }, token)),
  };
}

const resultOf = (name) =>
  until(async () => {
    const { webhooks } = await server.api("GET", "/api/webhooks", undefined, hooks[name].token);
    return webhooks.find(({ id }) => id === hooks[name].id).lastResult;
  }, `a result for the ${name} webhook`);

function isSignedBy(secret, { headers, body }) {
  const signature = createHmac("sha256", Buffer.from(secret.slice("whsec_".length), "base64"))
    .update(`${headers["webhook-id"]}.${headers["webhook-timestamp"]}.${body}`)
    .digest("base64");
  return headers["webhook-signature"] === `v1,${signature}`;
}

/** Five sessions in which an edit fails, and works once the file has been read. */
function logYesterday(token = server.adminToken) {
  const calls = [0, 1, 2, 3, 4].flatMap((session) =>
    [
      { toolName: "Edit", resultStatus: "error", error: `File has not been read: src/${session}.ts` },
      { toolName: "Read" },
      { toolName: "Edit" },
    ].map((call, step) => ({ ...call, sessionId: `session-${session}`, timestamp: yesterday + 1000 * step })),
  );
  return server.api("POST", "/api/calls", { calls }, token);
}

/** The cron fires at start-up. */
async function restart() {
  server.child.kill();
  await server.exited;
  server = await server.restart();
}

beforeAll(async () => {
  // Around midnight UTC "yesterday" changes, and its report is not due for another minute.
  const sinceEve = (Date.now() + 60_000) % DAY;
  if (sinceEve < 121_000) await sleep(121_000 - sinceEve);
  yesterday = Math.floor(Date.now() / DAY) * DAY - DAY;
  inbox = await receiver(({ url }, response) => response.writeHead(url === "/broken" ? 500 : 200).end());
  server = await sandbox.up();
  await addHook("json", "json");
  await addHook("slack", "slack");
  await addHook("broken", "json");
  await logYesterday();
  await restart();
  await Promise.all(["json", "slack", "broken"].map(resultOf));
}, 180_000);
afterAll(async () => {
  await sandbox.close();
  inbox.close();
});

test("the cron posts yesterday's report, as JSON and for Slack", async () => {
  const event = JSON.parse(dailies("json")[0].body);
  expect(event).toMatchObject({
    type: "report.daily",
    data: { since: yesterday, until: yesterday + DAY, volume: { calls: 15, errors: 5, sessions: 5 } },
  });
  expect(event.text).toContain(
    'Edit failed 5 times in 5 sessions with "File has not been read: <path>". Then Read → Edit worked 5 of 5 times.',
  );
  expect(JSON.parse(dailies("slack")[0].body)).toEqual({
    text: event.text.replaceAll("<path>", "&lt;path&gt;"),
    mrkdwn: false,
  });
  expect([await resultOf("json"), await resultOf("slack")]).toEqual(["delivered", "delivered"]);
});

test("each post is signed with its own webhook's secret", () => {
  const signers = (post) => Object.keys(hooks).filter((name) => isSignedBy(hooks[name].secret, post));
  for (const name of ["json", "slack"]) expect(signers(dailies(name)[0])).toEqual([name]);
});

test("a 500 is recorded as to be retried", async () => {
  expect(dailies("broken")).not.toHaveLength(0);
  expect(await resultOf("broken")).toBe("HTTP 500; will retry");
});

test("the cron of a second restart does not post the report again", async () => {
  // Another workspace's first report goes out at the end of the same tick, and so shows that the tick has run.
  const { token } = await server.api("POST", "/api/workspaces", { name: "witness" });
  await addHook("witness", "json", token);
  await logYesterday(token);
  await restart();
  expect(await resultOf("witness")).toBe("delivered");
  expect(["json", "slack", "witness"].map((name) => dailies(name).length)).toEqual([1, 1, 1]);
});

test("a run's ending is announced", async () => {
  const repo = sandbox.repo("repo", { "waybill.json": { checks: [{ name: "never", command: "false" }] } });
  await sandbox.runner(server, repo);
  const { call } = await server.connect(server.adminToken);
  const run = await call(RUN, { goal: "Pass the check" });
  expect(run.status).toBe("failed");
  const about = (name) => until(() => posts(name).find(({ body }) => body.includes(run.runId)));
  const post = await about("json");
  expect(JSON.parse(post.body)).toMatchObject({ type: "run.failed", data: { runId: run.runId, verified: false } });
  expect(isSignedBy(hooks.json.secret, post)).toBe(true);
  expect(JSON.parse((await about("slack")).body).text).toContain(`Waybill run ${run.runId}: Pass the check`);
});
