import { expect, test } from "vitest";
import { api, connect, grant, workspace } from "./support.ts";

const apply = ({ manage }, name, policy, shadow = false) =>
  manage("PUT", `/api/policies/${name}`, {
    source: JSON.stringify({ version: "1", default: "allow", ...policy }),
    shadow,
  });
const HOLD = { all_tools: { approval: true } };
const perDay = (max) => ({ all_tools: { limits: [{ counter: "n", window: "day", max }] } });

function admit(token, args = {}, name = "pay") {
  const message = JSON.stringify({ jsonrpc: "2.0", id: 1, method: "tools/call", params: { name, arguments: args } });
  return api("POST", "/api/servers/bank/admit", { message }, token);
}
const held = async (...asked) => /approval_\w+/.exec((await admit(...asked)).refusal)[0];

test("all of 70 held calls can be reached, and those of an ended grant or a removed server cannot", async () => {
  const own = await workspace();
  await apply(own, "bank", HOLD);
  const ids = [];
  for (const name of ["a", "b", "c", "d", "e"]) {
    const { token } = await own.manage("POST", "/api/grants", { name });
    for (let n = 0; n < 14; n++) ids.push(await held(token, { n }));
  }
  const pages = [await own.manage("GET", "/api/approvals"), await own.manage("GET", "/api/approvals?offset=50")];
  expect(pages).toMatchObject([
    { total: 70, nextOffset: 50 },
    { total: 70, nextOffset: null },
  ]);
  expect(pages.flatMap(({ approvals }) => approvals.map(({ id }) => id)).sort()).toEqual(ids.toSorted());
  const approve = (id) => own.manage("POST", `/api/approvals/${id}`, { approve: true });
  await approve(ids[69]);
  await own.manage("DELETE", "/api/grants/a");
  await expect(approve(ids[0])).rejects.toThrow(/not waiting/);

  await approve(await held(own.agent));
  await own.manage("DELETE", "/api/servers/bank");
  await expect(approve(ids[30])).rejects.toThrow(/not waiting/);
  expect((await admit(own.agent)).refusal).toContain("Held");
});

test("of an approval and a rejection at once one wins, and the call follows it", async () => {
  const own = await workspace();
  await apply(own, "bank", HOLD);
  for (const order of [
    [true, false],
    [false, true],
  ]) {
    const id = await held(own.agent, { order });
    const answers = await Promise.allSettled(
      order.map((approve) => own.manage("POST", `/api/approvals/${id}`, { approve })),
    );
    const won = order.filter((_, at) => answers[at].status === "fulfilled");
    expect(["ticket" in (await admit(own.agent, { order }))]).toEqual(won);
  }
  expect((await own.manage("GET", "/api/decisions?decision=denied&tool=%20PA")).decisions[0].reason).toContain(
    "rejected this call: admin",
  );
});

test("an hour's allowance is for one grant and tool", async () => {
  const own = await workspace();
  await apply(own, "bank", HOLD);
  await own.manage("POST", `/api/approvals/${await held(own.agent)}`, { approve: true, forAnHour: true });
  const other = await grant("agent", {}, own.admin);
  const asked = [[own.agent, { n: 1 }], [own.agent, { n: 2 }], [own.agent, {}, "refund"], [other]];
  expect((await Promise.all(asked.map((call) => admit(...call)))).map((answer) => "ticket" in answer)).toEqual([
    true,
    true,
    false,
    false,
  ]);
});

test("an allowance is listed, and ends when it is told to or a policy is applied", async () => {
  const own = await workspace();
  await apply(own, "bank", HOLD);
  for (const end of [(id) => own.manage("DELETE", `/api/approvals/${id}`), () => apply(own, "bank", HOLD)]) {
    const id = await held(own.agent, { to: "admin\ufe0f\u00a0x" });
    expect((await own.manage("GET", `/api/approvals/${id}`)).readable[0].value).toBe("admin\\u{fe0f}\\u{a0}x");
    await own.manage("POST", `/api/approvals/${id}`, { approve: true, forAnHour: true });
    expect((await own.manage("GET", "/api/approvals")).allowances).toMatchObject([{ tool: "pay" }]);
    await end(id);
    expect((await admit(own.agent)).refusal).toContain("Held");
  }
});

test("a ticket gives its quota back once, and only to its own grant", async () => {
  const own = await workspace();
  await apply(own, "bank", perDay(2));
  const [{ ticket }] = [await admit(own.agent), await admit(own.agent)];
  const ended = { ticket, outcome: "never", status: "error" };
  const settle = (token) => api("POST", "/api/servers/bank/settle", { calls: [ended, ended] }, token);
  expect(await settle(await grant("agent", {}, own.admin))).toEqual({ settled: [false, false] });
  await settle(own.agent);
  expect(["ticket" in (await admit(own.agent)), "ticket" in (await admit(own.agent))]).toEqual([true, false]);
});

test("a new draft starts with fresh counters", async () => {
  const own = await workspace();
  await apply(own, "bank", {});
  for (const _ of [1, 2]) {
    await apply(own, "bank", perDay(1), true);
    await admit(own.agent);
  }
  expect((await own.manage("GET", "/api/policies/bank")).shadow.wouldStop).toEqual([]);
});

test("a refusal by a grant's list of servers has a row", async () => {
  const own = await workspace();
  const narrow = await grant("agent", { servers: ["other"] }, own.admin);
  await expect(admit(narrow)).rejects.toThrow(/opens only/);
  await expect(connect(narrow)).rejects.toThrow();
  expect((await own.manage("GET", "/api/decisions")).decisions).toEqual(
    expect.arrayContaining([
      expect.objectContaining({ tool: "bank/pay", rule: "servers", decision: "denied" }),
      expect.objectContaining({ server: "waybill", reason: "This token opens only: other." }),
    ]),
  );
});
