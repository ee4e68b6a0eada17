import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { classify } from "../../src/gateway/classify.ts";
import { EventSplitter, writeEvent } from "../../src/gateway/events.ts";
import { Problem } from "../../src/platform/errors.ts";
import { whyNotAllowed } from "../../src/platform/worker/destinations.ts";
import { suggestPolicy } from "../../src/policy/advice.ts";
import { decide } from "../../src/policy/decide.ts";
import { parsePolicy } from "../../src/protocol/policy/parse.ts";

const hosted = (more) => parsePolicy(JSON.stringify({ version: "1", default: "allow", ...more }, null, "\t"));
const ruling = (policy, tool, args = {}, risk = "Write") =>
  decide(policy, { tool, args, risk }).denial?.rule ?? "allowed";

describe("conditions", () => {
  test.each([
    ["eq", "a", "a", "b", 1],
    ["neq", 1, 2, 1, "2"],
    ["in", ["a"], "a", "b", ["a"]],
    ["not_in", ["a"], "b", "a", null],
    ["lt", 5, 4, 5, "4"],
    ["lte", 5, 5, 6, true],
    ["gt", 5, 6, 5, [6]],
    ["gte", 5, 5, 4, {}],
    ["regex", "^(a+)+$", "aa", `${"a".repeat(5000)}!`, 1],
    ["contains", "b", ["a", "b"], "ac", [["b"]]],
  ])("%s holds, fails, and fails closed both ways", (op, value, yes, no, wrong) => {
    const entries = [{ name: "r", conditions: [{ path: "args.a.b", op, value }] }];
    const policy = hosted({ tools: { needs: { require: entries }, bans: { deny_if: entries } } });
    const given = [{ b: yes }, { b: no }, { b: wrong }, {}, { b: yes, B: no }, { b: no, B: yes }];
    expect(given.map((a) => ruling(policy, "needs", { a }))).toEqual(["allowed", "r", "r", "r", "r", "r"]);
    expect(given.map((a) => ruling(policy, "bans", { a }))).toEqual(["r", "allowed", "r", "r", "r", "r"]);
  });
});

test("order: hidden, unlisted, the tool's rules, its class's, every tool's", () => {
  const policy = hosted({
    default: "deny",
    hide: ["secret"],
    classes: { Read: {}, Destructive: { action: "deny" } },
    tools: {
      secret: {},
      listed: {},
      drop: { risk: "read" },
      "*": { rules: [{ name: "star", conditions: [{ path: "args.x", op: "exists", value: false }] }] },
    },
  });
  expect([
    ruling(policy, "secret"),
    ruling(policy, "other"),
    ruling(policy, "listed"),
    ruling(policy, "listed", { x: 1 }),
  ]).toEqual(["hide", "default", "allowed", "star"]);
  expect([
    ruling(policy, "other", {}, "Read"),
    ruling(policy, "listed", {}, "Destructive"),
    ruling(policy, "drop", {}, "Destructive"),
  ]).toEqual(["allowed", "classes.Destructive.action", "allowed"]);
  expect(ruling(policy, "ſECRET ", {}, "Read")).toBe("name");
});

const INTERCEPT = `version: "1"
tools:
  charge:
    rules:
      - name: cap
        conditions:
          - { path: state.charge.spend, op: lt, value: 100 }
        state: { counter: spend, window: day, increment_from: args.amount }
      - name: rate
        rate_limit: 5/hour
`;

test("an Intercept policy charges its counters, however the file was saved", () => {
  for (const text of [INTERCEPT, `\ufeff${INTERCEPT.replaceAll("\n", "\r\n\r\n").replace("day", "Day")}`]) {
    const policy = parsePolicy(text);
    expect(decide(policy, { tool: "charge", risk: "Write", args: { amount: 30 } }).permit).toMatchObject({
      charges: [{ amount: 30 }, { amount: 1, counter: { windowMs: 3_600_000 } }],
      bounds: [
        { op: "lt", value: 100 },
        { op: "lte", value: 5 },
      ],
    });
    expect([-1, "30", undefined].map((amount) => ruling(policy, "charge", { amount }))).toEqual(["cap", "cap", "cap"]);
  }
});

test.each([
  ["rate_limit", "rate_limt", /line 10: .*Did you mean "rate_limit"/],
  ["op: lt", "op: ltee", /line 7: .*Did you mean "lte"/],
  ["state.charge.spend", "state.charge.spent", /line 7: .*Defined: state.charge.spend/],
  ["path: state.charge.spend, op: lt, value: 100", 'path: args.a, op: regex, value: "(?=a)"', /line 7: .*RE2/],
  ["5/hour", "0/hour", /line 10: .*N\/minute/],
  ["name: rate", "name: rate\n        action: deny", /line 9: .*exactly one of/],
  ["tools:", "tools: {}\ntools:", /line 3: .*unique/],
])("%s mistyped as %j is refused with its line", (right, wrong, message) => {
  expect(() => parsePolicy(INTERCEPT.replace(right, wrong))).toThrow(message);
});

test("any damage to a policy gives a policy or a clear refusal", () => {
  fc.assert(
    fc.property(fc.nat(INTERCEPT.length), fc.nat(20), fc.oneof(fc.string(), fc.json()), (at, cut, text) => {
      try {
        decide(parsePolicy(INTERCEPT.slice(0, at) + text + INTERCEPT.slice(at + cut)), {
          tool: "charge",
          risk: "Write",
          args: {},
        });
      } catch (error) {
        expect(error).toBeInstanceOf(Problem);
      }
    }),
    { seed: 1, numRuns: 500 },
  );
  expect(() => parsePolicy("[".repeat(100_000))).toThrow(Problem);
});

test("a suggested policy loads, whatever the tools are called", () => {
  const tools = ["get_a", "delete_b", 'odd"\n# name', "unused"].map((name) => ({ name, risk: classify(name) }));
  const use = new Map(tools.slice(0, 3).map(({ name }) => [name, { calls: 90, peak: 45 }]));
  const policy = parsePolicy(suggestPolicy("s", tools, use));
  expect([...policy.hidden]).toEqual(["unused"]);
  expect(
    tools.slice(0, 3).map(({ name }) => decide(policy, { tool: name, risk: "Write", args: {} }).permit),
  ).toMatchObject([
    { approval: null, bounds: [{ value: 90 }] },
    { approval: { kind: "approveIf" } },
    { approval: null },
  ]);
  expect([classify("deleteFile", { readOnlyHint: true }), classify("create_refund"), classify("list_refunds")]).toEqual(
    ["Destructive", "Financial", "Read"],
  );
});

test("a hosted gateway takes only public HTTPS", () => {
  const hosts = [
    "localhost.",
    "a.localhost",
    "127.1",
    "0x7f000001",
    "2130706433",
    "10.0.0.1",
    "[::1]",
    "[::ffff:10.0.0.1]",
    "db.internal",
    "printer",
    "u:p@example.com",
  ];
  for (const url of [
    "http://example.com",
    "ftp://example.com",
    "example.com",
    ...hosts.map((host) => `https://${host}/`),
  ])
    expect(whyNotAllowed(url, { hosted: true }), url).not.toBeNull();
  expect([whyNotAllowed("https://example.com:8443/mcp", true), whyNotAllowed("http://127.0.0.1:3000", false)]).toEqual([
    null,
    null,
  ]);
});

test("events survive any line ending and any split", () => {
  const event = fc.record({
    fields: fc.constantFrom([], ["id: 1"], ["event: message", "retry: 5"]),
    data: fc.array(fc.string({ unit: "grapheme" }), { minLength: 1 }).map((lines) => lines.join("\n")),
  });
  fc.assert(
    fc.property(
      fc.array(event),
      fc.constantFrom("\n", "\r\n", "\r"),
      fc.integer({ min: 1, max: 9 }),
      (events, ending, size) => {
        const bytes = Buffer.from(events.map(writeEvent).join("").replaceAll("\n", ending));
        const splitter = new EventSplitter();
        const read = Array.from({ length: Math.ceil(bytes.length / size) }, (_, at) =>
          splitter.push(bytes.subarray(at * size, (at + 1) * size)),
        );
        expect(read.flat()).toEqual(events);
      },
    ),
    { seed: 1 },
  );
});
