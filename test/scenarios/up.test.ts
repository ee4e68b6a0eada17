import { connect } from "node:net";
import { expect, onTestFinished, test } from "vitest";
import { Sandbox, until } from "../support/sandbox.mjs";
import { shopRepo } from "../support/shop.mjs";

test("`up` prints nothing when a runner dies or a client hangs up", async () => {
  const sandbox = new Sandbox();
  onTestFinished(() => sandbox.close());
  const server = await sandbox.up();
  await (await sandbox.runner(server, shopRepo(sandbox))).kill();
  const { host, hostname, port } = new URL(server.url);
  const headers = `host: ${host}\r\nauthorization: Bearer ${server.agentToken}\r\ncontent-type: application/json`;
  const client = connect(Number(port), hostname).resume();
  client.end(`POST /mcp HTTP/1.1\r\n${headers}\r\ncontent-length: 999\r\n\r\n{`);
  await until(() => client.closed);
  await until(async () => (await server.api("GET", "/api/checkouts")).checkouts.every(({ online }) => !online));
  server.child.kill("SIGTERM");
  await server.exited;
  expect(server.output.stderr).toBe("");
});
