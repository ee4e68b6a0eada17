import { rmSync } from "node:fs";
import { afterEach, beforeEach, expect, test } from "vitest";
import { json, receiver } from "../support/receiver.mjs";
import { linesOf, Sandbox, until } from "../support/sandbox.mjs";
import { GET, RUN } from "../support/slug.mjs";

let sandbox, repo;
const count = (line) => linesOf(sandbox.path("counter")).filter((counted) => counted === line).length;
const finished = () => linesOf(sandbox.path("counter")).filter((line) => line.startsWith("finished"));
const release = (name) => sandbox.write(`go-${name}`, "");

beforeEach(() => {
  sandbox = new Sandbox();
  // Each step counts its start, waits to be released, and counts its end.
  const step = `echo "started $1" >> ${sandbox.path("counter")}
    until [ -e ${sandbox.path("go-")}$1 ]; do sleep 0.05; done
    echo "finished $1" >> ${sandbox.path("counter")}`;
  repo = sandbox.repo("repo", {
    "step.sh": step,
    "waybill.json": {
      checks: ["a", "b"].map((name) => ({
        name,
        command: `sh step.sh $(test -e changed && echo check || echo base)-${name}`,
      })),
      dogfood: "sh step.sh dogfood",
      allow: ["sh step.sh *"],
      agent: "echo work >> changed && sh step.sh agent",
    },
  });
  repo.write("changed", "");
});
afterEach(() => sandbox.close());

const command = (name, more) => ({ label: name, command: `sh step.sh ${name}`, ...more });
const STEPS = ["base-a", "base-b", "one", "two", "dogfood", "test", "check-a", "check-b"];
const KILLED_IN = ["base-b", "two", "dogfood", "check-b"];
const commands = [command("one"), command("two", { retry: true }), command("test", { phase: "test" })];

test.each(["server", "runner"])(
  "SIGKILL of the %s in every stage: the run goes on, and nothing finishes twice",
  async (victim) => {
    let server = await sandbox.up();
    let runner = await sandbox.runner(server, repo);
    const { call } = await server.connect();
    const { runId } = await call(RUN, { goal: "Survive", implementation: { commands }, waitSeconds: 0 });
    for (const name of STEPS) {
      await until(() => count(`started ${name}`), name);
      if (KILLED_IN.includes(name) && victim === "server") {
        // Killing the parent alone must free the port too.
        await server.kill({ alone: name === "two" });
        release(name);
        await until(() => count(`finished ${name}`));
        server = await server.restart();
      } else if (KILLED_IN.includes(name)) {
        await runner.kill();
        runner = await sandbox.runner(server, repo);
        await until(() => count(`started ${name}`) === 2, `${name} again`);
      }
      release(name);
    }
    await until(() => count("finished check-b"));
    const run = await call(GET, { runId, waitSeconds: 20 });
    expect(run).toMatchObject({ status: "completed", attempt: 1, verification: { verified: true } });
    expect(finished()).toEqual(STEPS.map((name) => `finished ${name}`));
    const bundle = await sandbox.cli(["receipts", runId]);
    expect((await sandbox.cli(["verify", "-"], { input: bundle.stdout })).code).toBe(0);
  },
);

test.each([
  ["its own journal", false, ["two", "three"]],
  ["no journal", true, ["one", "two", "three"]],
])("a command cut off without retry asks for attention, when the next runner has %s", async (_, wipe, resumed) => {
  for (const name of ["base-a", "base-b", "one", "three", "dogfood", "check-a", "check-b"]) release(name);
  const server = await sandbox.up();
  const runner = await sandbox.runner(server, repo);
  const { call } = await server.connect();
  const implementation = { commands: ["one", "two", "three"].map((name) => command(name)) };
  const { runId } = await call(RUN, { goal: "Stop", implementation, waitSeconds: 0 });
  await until(() => count("started two"));
  await runner.kill();
  if (wipe) rmSync(sandbox.path("home/.local/state/waybill/runners"), { recursive: true });
  await sandbox.runner(server, repo);
  const run = await call(GET, { runId, waitSeconds: 20 });
  expect(run).toMatchObject({ status: "needs_attention", summary: expect.stringContaining("cut off") });
  expect(["one", "two", "three"].map((name) => count(`started ${name}`))).toEqual([1, 1, 0]);
  release("two");
  const after = await call("resume_delivery_run", { runId });
  expect(after.status).toBe("completed");
  expect(after.implementation.commands.map(({ label }) => label)).toEqual(resumed);
});

test("a guided run waits through a restart of `waybill up`, with the same tokens", async () => {
  for (const name of STEPS) release(name);
  const server = await sandbox.up({ repo });
  const { call } = await server.connect();
  const { runId } = await call(RUN, { goal: "Wait", mode: "guided", research: { findings: [] } });
  await server.kill();
  expect((await server.restart()).agentToken).toBe(server.agentToken);
  await call("submit_delivery_stage", { runId, stage: "plan", steps: ["Nothing"] });
  expect((await call("submit_delivery_stage", { runId, stage: "implement" })).verification.verified).toBe(true);
});

test("an autonomous run outlasts a SIGKILL of its runner in the agent, and of its server in the judge", async () => {
  for (const name of STEPS) release(name);
  const model = await receiver(() => {});
  const server = await sandbox.up({ env: { WAYBILL_JUDGE_MODEL: "m", WAYBILL_JUDGE_URL: model.url } });
  const runner = await sandbox.runner(server, repo);
  const { call } = await server.connect();
  const { runId } = await call(RUN, { goal: "Survive", mode: "autonomous", waitSeconds: 0 });
  await until(() => count("started agent"));
  await runner.kill();
  await sandbox.runner(server, repo);
  await until(() => count("started agent") === 2);
  release("agent");
  await until(() => model.requests.length === 1);
  await server.kill();
  model.answer = (_, response) => json(response, { error: { message: "no" } }, 400);
  await server.restart();
  await until(() => model.requests.length === 2);
  const run = await call(GET, { runId, waitSeconds: 20 });
  expect(run).toMatchObject({ attempt: 1, verification: { verified: true, changedFiles: ["changed"] } });
  expect(finished().sort()).toEqual(
    ["agent", "base-a", "base-b", "check-a", "check-b", "dogfood"].map((name) => `finished ${name}`),
  );
  model.close();
});
