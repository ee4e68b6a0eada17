import { readdirSync, readFileSync } from "node:fs";
import { gunzipSync } from "node:zlib";
import { afterAll, expect, test } from "vitest";
import { ROOT, Sandbox } from "../support/sandbox.mjs";

const FOLDER = `${ROOT}test/fixtures/instances`;
const sandbox = new Sandbox();
afterAll(() => sandbox.close());

test.each(readdirSync(FOLDER))("the instance stored as %s opens whole", async (name) => {
  const { files, answers, calls, done, waiting } = JSON.parse(gunzipSync(readFileSync(`${FOLDER}/${name}`)));
  for (const [path, content] of Object.entries(files)) sandbox.write(`${name}/${path}`, Buffer.from(content, "base64"));
  const server = await sandbox.up({ data: name });
  const [admin, agent] = [await server.connect(server.adminToken), await server.connect()];
  for (const { tool, args, result } of answers) {
    // The gate's summary is not stored. It describes the gate's method, which may change.
    if (tool === "get_regression_gate") delete result.summary;
    expect(await admin.call(tool, args), tool).toMatchObject(result);
  }
  expect((await server.api("POST", "/api/calls", { calls })).imported).toBe(0);
  await expect(agent.call("delete_learning", { key: "k" })).rejects.toThrow(/rule "hide"/);
  expect((await agent.call("submit_delivery_stage", { runId: waiting, stage: "research" })).stage).toBe("plan");
  await agent.call("cancel_delivery_run", { runId: waiting });
  for (const runId of [done, waiting]) {
    expect((await sandbox.cli(["verify", "-"], { input: (await server.cli(["receipts", runId])).stdout })).code).toBe(
      0,
    );
  }
});
