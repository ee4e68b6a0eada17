import { generateKeyPairSync } from "node:crypto";
import { expect, test } from "vitest";
import { appendReceipt, BUNDLE_FORMAT, verifyChain } from "../../src/receipts/chain.ts";
import { signer } from "../../src/receipts/envelope.ts";
import { objections } from "../../src/receipts/merge-gate.ts";
import { markdownSummary } from "../../src/receipts/summary.ts";

const { publicKey, privateKey } = generateKeyPairSync("ed25519");
const sign = signer(privateKey.export({ type: "pkcs8", format: "pem" }));
const common = { at: 1, attempt: 1, base: "b", configDigest: "c", tree: "t" };
const seal = {
  ...common,
  kind: "seal",
  goal: "<b>|x",
  status: "completed",
  verified: true,
  acceptedBy: null,
  runners: ["ci"],
  reasons: [],
};

function bundle(runId = "run_a", summary = "ok") {
  const stages = ["research", "verify", "judge"].map((stage) => ({
    ...common,
    kind: "stage",
    stage,
    status: "completed",
    summary,
    startedAt: 0,
  }));
  let link = { runId, index: 0, previous: null };
  const receipts = [...stages, seal].map((fact) => {
    const { envelope, next } = appendReceipt(sign, link, fact);
    link = next;
    return envelope;
  });
  return { format: BUNDLE_FORMAT, runId, receipts };
}

test("an intact chain verifies, in either base64 alphabet, and only against its own key", () => {
  const intact = bundle();
  for (const { signatures } of intact.receipts)
    signatures[0].sig = Buffer.from(signatures[0].sig, "base64").toString("base64url");
  const chain = verifyChain(intact, [publicKey]);
  expect(chain.seal.verified).toBe(true);
  expect(markdownSummary(chain, [])).toContain("\\<b\\>\\|x");
  expect(() => verifyChain(intact, [generateKeyPairSync("ed25519").publicKey])).toThrow(/trusted key/);
});

test.each([
  [
    "changed",
    (r) => r.with(1, { ...r[1], payload: btoa(atob(r[1].payload).replace("ok", "no")) }),
    /Receipt 1 was changed/,
  ],
  ["dropped", (r) => r.toSpliced(1, 1), /Receipt 1 does not follow/],
  ["dropped first", (r) => r.slice(1), /Receipt 0 does not follow/],
  ["reordered", (r) => [r[0], r[2], r[1], r[3]], /Receipt 1 does not follow/],
  ["cut-off", (r) => r.slice(0, -1), /not sealed/],
  ["borrowed", (r) => r.with(1, bundle("run_b").receipts[1]), /belongs to run_b/],
  ["forked", (r) => r.with(1, bundle("run_a", "other").receipts[1]), /does not follow/],
])("a %s entry fails", (_, tamper, message) => {
  const intact = bundle();
  expect(() => verifyChain({ ...intact, receipts: tamper(intact.receipts) }, [publicKey])).toThrow(message);
});

test("a commit is covered only with the same tree, base and configuration", () => {
  const candidate = { tree: "t", mergeBase: "b", configDigest: "c" };
  expect(objections(seal, { candidate, runner: "ci" })).toEqual([]);
  for (const field of Object.keys(candidate))
    expect(objections(seal, { candidate: { ...candidate, [field]: "x" } })).toHaveLength(1);
  expect(objections({ ...seal, verified: false }, { candidate, allowAccepted: true })).toHaveLength(1);
  expect(objections({ ...seal, runners: ["ci", "laptop"] }, { runner: "ci" })).toHaveLength(1);
});

test.each([
  ["proven", "proven", 0],
  ["no_code", "proven", 0],
  ["covered", "covered", 0],
  ["covered", "proven", 1],
  ["untested", "covered", 1],
  ["suspect", "covered", 1],
  [undefined, "covered", 1],
])("a proof that is %s, where %s is required, draws %i objections", (level, require, count) => {
  expect(objections({ ...seal, proof: level && { level } }, { require })).toHaveLength(count);
});

test.each([null, "detected:c", "uncommitted:c"])("a configuration sealed as %s covers no commit", (configDigest) => {
  for (const committed of [null, "c"]) {
    const candidate = { tree: "t", mergeBase: "b", configDigest: committed };
    expect(objections({ ...seal, configDigest }, { candidate })).toEqual([
      expect.stringContaining("not checked under a committed waybill.json"),
    ]);
  }
});

test("a base that the caller chose counts only where it is the commit's own", () => {
  const chosen = { ...seal, baseSource: "caller" };
  const candidate = { tree: "t", mergeBase: "b", configDigest: "c" };
  expect(objections(chosen, { candidate })).toEqual([]);
  expect(objections(chosen, { candidate: { ...candidate, mergeBase: "m" } })).toEqual([
    expect.stringContaining("The caller chose that base"),
  ]);
});
