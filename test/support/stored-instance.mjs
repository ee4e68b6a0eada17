// Makes test/fixtures/instances/<version>.json.gz: a data folder as this version writes it, and what it then answered.
// Run it once for each release that changes what is stored, and never again for an old one:
//   node test/support/stored-instance.mjs
import { mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { ROOT, Sandbox } from "./sandbox.mjs";
import { GET, RUN } from "./slug.mjs";

const sandbox = new Sandbox();
try {
  sandbox.write("home/.local/state/waybill/machine.json", { name: "laptop" });
  const repo = sandbox.repo("repo", {
    "waybill.json": { checks: [{ name: "ok", command: "echo checked" }], allow: ["echo *"] },
  });
  const server = await sandbox.up({ repo });
  const { call } = await server.connect();
  const done = await call(RUN, {
    goal: "Stored",
    learnings: ["Dates need zones"],
    implementation: { commands: [{ label: "e", command: "echo hello" }] },
  });
  const decided = [];
  for (const verb of ["accept", "reject"]) {
    repo.write("waybill.json", { checks: [{ name: verb, command: "true" }] });
    const { runId, attempt, verification } = await call(RUN, { goal: `To ${verb}` });
    await server.api("POST", `/api/runs/${runId}/${verb}`, { tree: verification.tree, attempt });
    decided.push([GET, { runId }]);
  }
  repo.git("checkout", ".");
  const waiting = await call(RUN, { goal: "Still open", mode: "guided" });
  const { sessionId } = await call("start_dogfood_session", { loopType: "weekly_reset" });
  await call("end_dogfood_session", { sessionId, notes: "Fine" });
  const scores = ["truth", "compression", "anticipation", "output", "delegation", "trust"].map((name) => [
    `${name}Quality`,
    4,
  ]);
  await call("judge_session", { sessionId, ...Object.fromEntries(scores) });
  await call("classify_failure", { sessionId, symptom: "s", rootCause: "r", systemLayer: "ingestion" });
  const calls = Array.from({ length: 12 }, (_, at) => ({
    id: `c${at}`,
    sessionId: "s",
    toolName: `t${at % 2}`,
    resultStatus: at % 3 ? "success" : "error",
  }));
  await server.api("POST", "/api/calls", { calls });
  await server.api("POST", "/api/mine");
  await server.api("PUT", "/api/policies/default", { source: 'version: "1"\nhide: [delete_learning]\n' });

  const admin = await server.connect(server.adminToken);
  const reads = [
    [GET, { runId: done.runId }],
    ...decided,
    ["get_delivery_run_output", { runId: done.runId }],
    ["list_self_directed_delivery_runs", { status: "completed" }],
    ["get_dogfood_sessions", { loopType: "weekly_reset" }],
    ["get_failure_triage", {}],
    ["get_regression_gate", {}],
    ["search_learnings", { query: "zone" }],
    ["mine_session_patterns", {}],
  ];
  const answers = [];
  for (const [tool, args] of reads) {
    // Advice is worded afresh at each reading, and is not part of what is stored.
    const { recommendations: _, ...result } = await admin.call(tool, args);
    answers.push({ tool, args, result });
  }
  await server.kill();

  const data = sandbox.path("data");
  const paths = readdirSync(data, { recursive: true }).filter(
    (path) => statSync(join(data, path)).isFile() && !path.endsWith("-shm"),
  );
  const files = Object.fromEntries(paths.map((path) => [path, readFileSync(join(data, path), "base64")]));
  const { version } = JSON.parse(readFileSync(join(ROOT, "package.json"), "utf8"));
  const folder = join(ROOT, "test/fixtures/instances");
  mkdirSync(folder, { recursive: true });
  writeFileSync(
    join(folder, `${version}.json.gz`),
    gzipSync(JSON.stringify({ files, answers, calls, done: done.runId, waiting: waiting.runId })),
    { flag: "wx" },
  );
} finally {
  await sandbox.close();
}
