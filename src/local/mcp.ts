import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { version } from "../../package.json";
import type { Tools } from "../contract.ts";
import { Problem, TOOL_ERROR_KEY } from "../platform/errors.ts";
import { fetchFrom, REQUEST_TIMEOUT_MS, type Target, Unreachable } from "./http.ts";
import { type RetryOptions, withRetries } from "./retry.ts";

export type CallTool = <Name extends keyof Tools>(
  name: Name,
  args: Tools[Name]["input"],
) => Promise<Tools[Name]["output"]>;

/** Opens an MCP session with a server. `locate` and `query` are asked at every request, since a local server may move. */
export function openMcpSession(locate: () => Promise<Target>, query = () => ""): Promise<Client> {
  async function post(_: unknown, init?: RequestInit): Promise<Response> {
    // A GET would open the stream of server-initiated messages, and the server sends none.
    if (init?.method !== "POST") return new Response(null, { status: 405 });
    const target = await locate();
    return fetchFrom(target)(`${target.url}/mcp${query()}`, init);
  }
  return withRetries(async () => {
    const client = new Client({ name: "waybill-cli", version });
    await client.connect(new StreamableHTTPClientTransport(new URL((await locate()).url), { fetch: post }));
    return client;
  });
}

/** The CLI's MCP client. Every call is retried, so one that starts work must carry its idempotency key or attempt. */
export async function connectTools(target: Target, retry?: RetryOptions): Promise<CallTool> {
  const client = await openMcpSession(async () => target);
  async function callOnce(name: string, args: Record<string, unknown>) {
    const result = await client
      .callTool({ name, arguments: args }, undefined, { timeout: REQUEST_TIMEOUT_MS })
      .catch((error) => {
        throw error instanceof Problem ? error : new Unreachable(target.url, error);
      });
    if (!result.isError) return result.structuredContent;
    // Releases before 0.3.0 send no code.
    const { code = "invalid", retryable } = (result._meta?.[TOOL_ERROR_KEY] ?? {}) as Partial<Problem>;
    throw new Problem(code, (result.content as { text: string }[])[0]?.text ?? name, retryable);
  }
  return (name, args) => withRetries(() => callOnce(name, args), retry) as never;
}
