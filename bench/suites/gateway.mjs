import assert from "node:assert/strict";
import { latencies, lightClient } from "../support/calls.mjs";
import { median } from "../support/measure.mjs";
import { stdioClient } from "../support/stdio.mjs";
import { atMost, figure, latencyRows } from "../support/table.mjs";
import { startWaybill, startWorker } from "../support/workers.mjs";

const ROUNDS = { rounds: 7, warmUp: 1 };
const CALLS_PER_TURN = 200;
const RULES = [10, 1000];
/** How far two timings of the same work may lie apart and still count as the same. */
const SAME = 1.1;

const ruleAgainst = (value) => ({ conditions: [{ path: "args.message", op: "eq", value }] });
const allowing = (tools) => ({ version: "1", default: "deny", tools });

/** Five rules to a tool. The tool that is called comes last. */
function policyOf(rules) {
  const names = [...Array.from({ length: rules / 5 - 1 }, (_, at) => `tool_${at}`), "echo"];
  const rulesOf = (name) => ({ deny_if: Array.from({ length: 5 }, (_, at) => ruleAgainst(`${name} ${at}`)) });
  return allowing(Object.fromEntries(names.map((name) => [name, rulesOf(name)])));
}

export default async function gateway(context) {
  const calls = Math.ceil(CALLS_PER_TURN * context.scale);
  const total = calls * (ROUNDS.rounds + ROUNDS.warmUp);
  const upstream = `${(await startWorker(context, "sdk.mjs")).url}/echo`;
  const bare = await startWorker(context, "pass-through.mjs", { bindings: { UPSTREAM: upstream } });
  const waybill = await startWaybill(context);
  const policies = {
    open: allowing({ echo: {} }),
    limited: allowing({ echo: { limits: [{ counter: "echoes", window: "day", max: total, scope: "grant" }] } }),
    few: policyOf(RULES[0]),
    many: policyOf(RULES[1]),
  };
  const through = {};
  for (const [name, policy] of Object.entries(policies)) {
    await waybill.post("/api/servers", { name, url: upstream });
    await waybill.applyPolicy(name, policy);
    const { token } = await waybill.post("/api/grants", { name, servers: [name] });
    through[name] = await lightClient(context, `${waybill.url}/mcp/${name}`, token);
  }
  await waybill.applyPolicy("local", policies.open);
  const relay = [context.sandbox.cliPath, "mcp", "--server", "local", "--"];
  const clients = [
    stdioClient(context),
    stdioClient(context, relay, waybill.env),
    await lightClient(context, upstream),
    await lightClient(context, bare.url),
    ...Object.values(through),
  ];
  const echo = (call) => async () => assert.deepEqual(await call("echo", { message: "hello" }), { message: "hello" });

  context.progress("calls");
  const today = () => new Date().getUTCDate();
  const began = today();
  const [stdio, relayed, direct, passed, open, limited, few, many] = await latencies(
    clients.map((call) => [echo(call)]),
    { calls, settle: waybill.flushLog, ...ROUNDS },
  );

  // The timings count only if the limit, the rules and the log were at work. A day's limit starts again at midnight.
  if (today() === began) await assert.rejects(echo(through.limited), /would pass the limit/);
  await assert.rejects(through.many("echo", { message: "echo 4" }), /Denied by rule/);
  const [logged] = await waybill.sql("SELECT count(*) AS calls FROM calls WHERE decision = 'allowed'");
  assert.equal(logged.calls, total * (Object.keys(policies).length + 1));

  const [relayGain, proxyGain] = [median(relayed) - median(stdio), median(open) - median(direct)];
  const passThrough = { name: "the pass-through", samples: passed };
  const [sameMedian, sameP99] = latencyRows(`Waybill, ${figure(RULES[1])} rules`, many, {
    name: `${RULES[0]} rules`,
    samples: few,
  });
  return {
    title: "Gateway",
    rows: [
      ...latencyRows("Direct", direct),
      ...latencyRows("Bare pass-through Worker", passed),
      ...latencyRows("Waybill, no limit", open, passThrough, atMost(1.5)),
      ...latencyRows("Waybill, with a limit", limited, passThrough, atMost(2)),
      ...latencyRows(`Waybill, ${RULES[0]} rules`, few),
      { ...sameMedian, target: atMost(SAME) },
      sameP99,
      ...latencyRows("A stdio server, direct", stdio),
      ...latencyRows("A stdio server, relayed", relayed),
      {
        name: "What the relay adds, median",
        value: relayGain,
        unit: "ms",
        ratio: relayGain / proxyGain,
        of: "what the proxy adds",
        target: atMost(1.5),
      },
    ],
    notes: [
      `${figure(direct.length)} calls each, one at a time, in ${ROUNDS.rounds} interleaved rounds. The upstream is the official SDK's stateless Worker with an echo tool.`,
      `The rules are conditions on an argument, five to a tool. "The same" is read as a median within ${SAME}×.`,
    ],
  };
}
