import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { onTestFinished } from "vitest";
import { CLI } from "./sandbox.mjs";

/** The official client on `waybill mcp`, until the test ends. */
export async function openBridge({ env }, cwd, args = [], options = {}, name = "test") {
  const client = new Client({ name, version: "1" }, options);
  await client.connect(new StdioClientTransport({ command: process.execPath, args: [CLI, "mcp", ...args], cwd, env }));
  onTestFinished(() => client.close());
  const names = async () => (await client.listTools()).tools.map(({ name }) => name);
  return { client, names, call: (name, args = {}) => client.callTool({ name, arguments: args }) };
}
