import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { version } from "../../package.json";
import { Problem } from "../platform/errors.ts";
import { refusalIn, type Target, unreachable } from "./client.ts";

export type CallTool = <Result>(name: string, args: Record<string, unknown>) => Promise<Result>;

/** The CLI is an MCP client like any other. */
export async function connectTools({ url, token }: Target): Promise<CallTool> {
  const client = new Client({ name: "waybill-cli", version });
  const transport = new StreamableHTTPClientTransport(new URL(`${url}/mcp`), {
    requestInit: { headers: { authorization: `Bearer ${token}` } },
    async fetch(input, init) {
      const response = await fetch(input, init).catch((error) => {
        throw unreachable(url, error);
      });
      if (init?.method === "POST" && !response.ok) throw refusalIn(response.status, await response.text());
      return response;
    },
  });
  await client.connect(transport);
  return async <Result>(name: string, args: Record<string, unknown>) => {
    const result = await client.callTool({ name, arguments: args }, undefined, { timeout: 30_000 }).catch((error) => {
      throw error instanceof Problem ? error : unreachable(url, error);
    });
    if (result.isError) throw new Problem("invalid", (result.content as { text: string }[])[0]?.text ?? name);
    return result.structuredContent as Result;
  };
}
