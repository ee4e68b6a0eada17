import { expect, test } from "vitest";
import { api, connect, grant, http, rows, workspace } from "./support.ts";

const START = ["start_dogfood_session", { loopType: "weekly_reset" }];
const LESSON = { key: "k", content: "c", category: "gotcha" };
const apply = ({ manage }, policy, name = "default", shadow = false) =>
  manage("PUT", `/api/policies/${name}`, {
    source: JSON.stringify({ version: "1", default: "allow", ...policy }),
    shadow,
  });
const perDay = (max, scope = "grant", more = {}) => ({
  limits: [{ counter: "n", window: "day", max, scope, ...more }],
});
const successes = async (calls) =>
  (await Promise.allSettled(calls)).filter(({ status }) => status === "fulfilled").length;

test("PolicyLayer's recommended policy: of 200 concurrent calls exactly 10 succeed, for each grant", async () => {
  const own = await workspace();
  const limits = [{ counter: "start_dogfood_session_rate", window: "minute", max: 10, scope: "grant" }];
  const { warnings } = await apply(own, { default: "deny", tools: { start_dogfood_session: { limits } } });
  expect(warnings.join()).toContain("follow-ups are not: end_dogfood_session");
  const second = await connect(await grant("agent", {}, own.admin));
  // Windows are calendar minutes, so the calls must not straddle two.
  if (Date.now() % 60_000 > 45_000) await scheduler.wait(60_100 - (Date.now() % 60_000));
  expect(await successes(Array.from({ length: 200 }, () => own.call(...START)))).toBe(10);
  await expect(own.call(...START)).rejects.toThrow(
    /rule "start_dogfood_session_rate" of policy default@1.*Retry in \d+ s/,
  );
  expect(await successes(Array.from({ length: 12 }, () => second.call(...START)))).toBe(10);
  for (const { name } of (await own.client.listTools()).tools)
    if (name !== START[0]) await expect(own.call(name)).rejects.toThrow(/rule "default"/);
  expect(await rows("SELECT id FROM dogfood_sessions WHERE workspace = ?", own.name)).toHaveLength(20);
  expect((await (await connect(own.admin)).call("get_trajectory_analysis")).errorProneTools).toEqual([]);
});

test("a mistake leaves the old policy in force; a rollback restores an earlier one; both are audited", async () => {
  const own = await workspace();
  await apply(own, { hide: ["list_learnings"] });
  await expect(apply(own, { hid: [] })).rejects.toThrow(/Did you mean "hide"/);
  expect((await (await connect(own.agent)).client.listTools()).tools.map(({ name }) => name)).not.toContain(
    "list_learnings",
  );
  await expect(own.call("list_learnings")).rejects.toThrow(/rule "hide"/);
  expect(await own.manage("POST", "/api/policies/default/rollback", {})).toEqual({ version: 2, restored: 0 });
  await own.call("list_learnings");
  expect((await own.manage("GET", "/api/audit")).entries.slice(0, 2)).toMatchObject([
    { actor: "admin", action: "policy.rollback" },
    { action: "policy.apply" },
  ]);
  const bound = await connect(await grant("agent", { policies: { waybill: "unwritten" } }, own.admin));
  await expect(bound.call("list_learnings")).rejects.toThrow(/unwritten@0/);
});

test("scopes, spend, and calls that use no quota", async () => {
  const own = await workspace();
  const [sameGrant, other] = [await connect(own.agent), await connect(await grant("agent", {}, own.admin))];
  const deny_if = [{ conditions: [{ path: "args.limit", op: "gt", value: 50 }] }];
  await apply(own, {
    tools: {
      list_learnings: { deny_if, ...perDay(30, "workspace", { increment_from: "args.limit" }) },
      get_regression_gate: perDay(1, "session"),
    },
  });
  const list = (client, limit, more) => client.call("list_learnings", { limit, ...more });
  await expect(list(own, "60")).rejects.toThrow(/deny_if/);
  await expect(list(own, 20, { category: "nonsense" })).rejects.toThrow(/Invalid arguments/);
  await expect(list(own, 40)).rejects.toThrow(/will not help/);
  expect(await successes([own, other, own, other].map((client) => list(client, 10)))).toBe(3);
  expect(await successes([own, own, sameGrant].map(({ call }) => call("get_regression_gate")))).toBe(2);
});

test("an approval is for one grant, tool and arguments; it works once and expires", async () => {
  const own = await workspace();
  const other = await connect(await grant("agent", {}, own.admin));
  await apply(own, { tools: { record_learning: { approval: true } } });
  const held = async (client, args) =>
    (
      await client.call("record_learning", args).then(
        () => "ran",
        ({ message }) => message,
      )
    ).match(/Held for approval as (\w+)/)[1];
  const id = await held(own, LESSON);
  expect(await held(own, LESSON)).toBe(id);
  const [shown] = (await own.manage("GET", "/api/approvals")).approvals;
  expect(JSON.parse(shown.arguments)).toEqual(LESSON);
  expect((await http(own.agent, "POST", `/api/approvals/${id}`, { approve: true })).status).toBe(403);
  await expect(api("POST", `/api/approvals/${id}`, { approve: true })).rejects.toThrow(/not waiting/);
  await own.manage("POST", `/api/approvals/${id}`, { approve: true });
  const changed = await held(own, { ...LESSON, content: "d" });
  await held(other, LESSON);
  expect(
    await successes([1, 2, 3].map(() => own.call("record_learning", { category: "gotcha", content: "c", key: "k" }))),
  ).toBe(1);
  const again = await held(own, LESSON);
  await own.manage("POST", `/api/approvals/${again}`, { approve: true });
  await rows("UPDATE approvals SET expiresAt = 1 WHERE id = ?", again);
  expect(await held(own, LESSON)).not.toBe(again);
  await own.manage("POST", `/api/approvals/${changed}`, { approve: false, note: "Not today" });
  await expect(own.call("record_learning", { ...LESSON, content: "d" })).rejects.toThrow(/rejected.*Not today/);
});

test("a draft in shadow stops nothing and says what it would have; the log has names and no values", async () => {
  const own = await workspace();
  await apply(own, { tools: { list_learnings: perDay(1), delete_learning: { action: "deny" } } }, "default", true);
  for (const _ of [1, 2, 3]) await own.call("list_learnings");
  await expect(own.call("delete_learning", { key: "very-private" })).rejects.toThrow(/No learning/);
  const { version, shadow } = await own.manage("GET", "/api/policies/default");
  expect([version, shadow.wouldStop]).toMatchObject([
    0,
    [
      { tool: "list_learnings", calls: 2 },
      { tool: "delete_learning", calls: 1 },
    ],
  ]);
  expect((await own.manage("GET", "/api/decisions?tool=delete")).decisions).toMatchObject([
    { decision: "allowed", policy: "default@0", argumentNames: "key" },
  ]);
  expect(JSON.stringify(await rows("SELECT * FROM calls WHERE workspace = ?", own.name))).not.toContain("very-private");
});

test.each([24, 100])("a logged error has no argument of %i characters, and keeps its other words", async (length) => {
  const own = await workspace();
  const key = "k".repeat(length);
  const { message } = await own.call("delete_learning", { key }).catch((error) => error);
  await own.manage("GET", "/api/decisions");
  expect(await rows("SELECT error FROM calls WHERE workspace = ?", own.name)).toEqual([
    { error: message.replace(key, "<value>") },
  ]);
});

test("a stuck loop is stopped, with the recovery that has worked before", async () => {
  const own = await workspace();
  await apply(own, { all_tools: { stuck_loop: { failures: 2, seconds: 60 } } });
  const remove = () => own.call("delete_learning", { key: "k" });
  await expect(remove()).rejects.toThrow(/No learning/);
  await own.call("record_learning", LESSON);
  await remove();
  await own.manage("POST", "/api/mine");
  for (const _ of [1, 2]) await expect(remove()).rejects.toThrow(/No learning/);
  await expect(remove()).rejects.toThrow(
    /failed 2 times in a row.*record_learning → delete_learning worked 1 of 1.*Retry in/,
  );
  await own.call("list_learnings");
});

test("a policy that cannot be read denies the call", async () => {
  const own = await workspace();
  await rows("INSERT INTO policies VALUES (?, 'broken', 1, 0, '{', 'x', 0)", own.name);
  await own.manage("PATCH", `/api/grants/${(await api("GET", "/api/whoami", undefined, own.agent)).name}`, {
    policies: { waybill: "broken" },
  });
  await expect(own.call("list_learnings")).rejects.toThrow(/could not be read, so the call did not run/);
});

test("a grant can have only twenty calls waiting for approval", async () => {
  const own = await workspace();
  await apply(own, { tools: { record_learning: { approval: true } } });
  const ask = (key) => own.call("record_learning", { ...LESSON, key: `${key}` });
  for (let key = 0; key < 20; key++) await expect(ask(key)).rejects.toThrow("Held for approval");
  await expect(ask(20)).rejects.toThrow("Too many");
  expect((await own.manage("GET", "/api/approvals")).approvals).toHaveLength(20);
});

test("a token for another server does not open Waybill's own tools", async () => {
  const own = await workspace();
  const token = await grant("agent", { servers: ["github"] }, own.admin);
  await expect(connect(token)).rejects.toThrow("This token opens only: github");
});
