import { type CallToolResult, Server, type Tool } from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";
import { version } from "../../package.json";
import { repositoryAt } from "../import/repository.ts";
import { serverForAgent, serverForChecks } from "../local/background.ts";
import { request } from "../local/client.ts";
import { machineName } from "../local/files.ts";
import { originQuery } from "../local/http.ts";
import { openMcpSession } from "../local/mcp.ts";
import { superviseRunner } from "../local/supervised-runner.ts";
import { messageOf, Problem } from "../platform/errors.ts";
import { fields } from "../platform/loose-json.ts";
import { agentOfClient, clientInfoIn } from "../protocol/inbound.ts";
import { repositoryRoot } from "../runner/git/git.ts";
import { CHECK_WORK, checkWork } from "./check-work.ts";
import { latestSession, withModelOf } from "./hooks/latest-session.ts";

/** `waybill mcp`: a stdio server for one agent window, with `check_work` and one MCP session of the real server. */

const INSTRUCTIONS = "Before you say that work is done, call check_work, and deal with what it reports.";
/** The server's tools that are listed beside `check_work` when no toolset is asked for. */
const USUAL = ["get_delivery_run_output", "search_learnings", "record_learning"];
const START_RUN = "run_self_directed_delivery_loop";
/** Longer than any tool waits. */
const TIMEOUT_MS = 15 * 60_000;

export interface BridgeOptions {
  dir: string;
  /** A comma-separated list, or "all". */
  toolsets?: string;
  /** False lists no tool, and starts nothing. */
  isActive: boolean;
}

/** Runs `make` once it has succeeded, and again after a failure. */
function once<Value>(make: () => Promise<Value>): () => Promise<Value> {
  let made: Promise<Value> | undefined;
  return () => {
    made ??= make().catch((error) => {
      made = undefined;
      throw error;
    });
    return made;
  };
}

class Bridge {
  /** The agent at the other end, once it has named itself. */
  agent?: string;

  constructor(private readonly options: BridgeOptions) {}

  #locate = async () => ({ ...(await serverForAgent(this.options.dir)), timeoutMs: TIMEOUT_MS });

  #origin() {
    const { name, root = "" } = repositoryAt(this.options.dir) ?? {};
    return { ...withModelOf(this.agent ? latestSession({ root, commonDir: root }) : null, this.agent), repo: name };
  }

  #session = once(() => openMcpSession(this.#locate, () => originQuery(this.#origin())));

  /** A standing runner for the folder, which ends with this process. Another window's may be serving it already. */
  #runner = once(async () => {
    const root = await repositoryRoot(this.options.dir);
    const { url, token } = await serverForChecks(root);
    const { ready } = superviseRunner(
      ["--repo", root],
      process.env.WAYBILL_URL ? { WAYBILL_URL: url, WAYBILL_TOKEN: token } : {},
    );
    const query = { path: root, machine: machineName() };
    const { checkout } = await request(await this.#locate(), (api) => api.checkouts.locate.$get, { query });
    if (checkout) ready.catch(() => {});
    else await ready;
    return root;
  });

  /** The server's tools that this window has. */
  offered = once(async () => {
    const { toolsets } = this.options;
    if (!toolsets || toolsets === "all") {
      const { tools } = await (await this.#session()).listTools();
      return tools.filter(({ name }) => toolsets || USUAL.includes(name)) as Tool[];
    }
    const chosen = await openMcpSession(this.#locate, () => `?${new URLSearchParams({ toolsets })}`);
    return (await chosen.listTools()).tools as Tool[];
  });

  async #checkWork(args: unknown): Promise<CallToolResult> {
    const began = Date.now();
    const log = (outcome: object) => {
      const call = { toolName: CHECK_WORK.name, durationMs: Date.now() - began, ...outcome };
      void this.#session()
        .then((session) => session.callTool({ name: "log_tool_call", arguments: call }))
        .catch(() => {});
    };
    try {
      const result = await checkWork(this.options.dir, args, this.agent);
      log({});
      return result;
    } catch (error) {
      log({ resultStatus: "error", error: messageOf(error) });
      throw error;
    }
  }

  async call(name: string, given: unknown, signal: AbortSignal): Promise<CallToolResult> {
    if (name === CHECK_WORK.name) return this.#checkWork(given);
    if (!(await this.offered()).some((tool) => tool.name === name))
      throw new Problem("not_found", `There is no tool ${name} here. \`waybill mcp --toolsets all\` lists every one.`);
    const args = fields(given);
    const needsRunner = name === START_RUN || /^(resume_delivery_run|submit_delivery_stage)$/.test(name);
    const root = needsRunner ? await this.#runner() : undefined;
    const placed = name === START_RUN && !args.checkout ? { ...args, cwd: args.cwd ?? root } : args;
    const session = await this.#session();
    return (await session.callTool({ name, arguments: placed }, undefined, {
      timeout: TIMEOUT_MS,
      signal,
    })) as CallToolResult;
  }
}

export async function serveBridge(options: BridgeOptions): Promise<void> {
  const bridge = new Bridge(options);
  const { isActive, toolsets } = options;
  // A toolset that does not exist is the user's mistake, and is said before any client has to guess at it.
  if (isActive && toolsets) await bridge.offered();
  serveStdio(() => {
    const instructions = isActive ? INSTRUCTIONS : undefined;
    const server = new Server({ name: "waybill", version }, { capabilities: { tools: {} }, instructions });
    server.setRequestHandler("tools/list", async () => ({
      // With the server away, `check_work` is still there to say why.
      tools: isActive ? [CHECK_WORK, ...(await bridge.offered().catch(() => []))] : [],
    }));
    server.setRequestHandler("tools/call", ({ params }, { mcpReq }) => {
      bridge.agent ??= agentOfClient(server.getClientVersion() ?? clientInfoIn({ _meta: mcpReq.envelope }));
      const calling = isActive
        ? bridge.call(params.name, params.arguments, mcpReq.signal)
        : Promise.reject("Run `waybill setup` here first.");
      return calling.catch(
        (error): CallToolResult => ({ isError: true, content: [{ type: "text", text: messageOf(error) }] }),
      );
    });
    return server;
  });
  process.stdin.once("end", () => process.exit(0));
}
