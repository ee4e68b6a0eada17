import { type AdmittedCall, textOf } from "../mcp/pipeline.ts";
import type { ToolContext } from "../platform/worker/tool.ts";
import type { CallOutcome } from "../policy/enforce.ts";
import { policyOf } from "../policy/store.ts";
import { isHidden } from "../protocol/policy/model.ts";
import { describeUpstreamTools } from "./classify.ts";
import { type Id, parseExactly } from "./inbound.ts";
import { rememberTools, type Upstream } from "./servers.ts";

const UPSTREAM_FAILED = -32003;

interface Message {
  jsonrpc?: unknown;
  id?: unknown;
  method?: unknown;
  result?: { tools?: unknown; cacheScope?: unknown; isError?: boolean; resultType?: unknown; content?: never };
  error?: { message?: unknown };
}

export const rpcError = (id: Id | null, code: number, message: string) =>
  JSON.stringify({ jsonrpc: "2.0", id, error: { code, message } });

/** One request to an upstream: watches what comes back, hides tools, and tells the call pipeline how the call ended. */
export class Exchange {
  /** Whether the client is still owed an answer. */
  waiting: boolean;
  /** Whether the server's latest message asked the client for something, which may take a person's time. */
  askedClient = false;

  constructor(
    private readonly context: ToolContext,
    readonly upstream: Upstream,
    readonly id: Id | null,
    private admitted: AdmittedCall | null,
  ) {
    this.waiting = id !== null;
  }

  async #finish(...outcome: Parameters<AdmittedCall["finish"]>): Promise<void> {
    const { admitted } = this;
    this.admitted = null;
    this.waiting = false;
    await admitted?.finish(...outcome);
  }

  /** Inspects a server's message, and returns the text to send the client. Throws if it is not JSON-RPC. */
  async relayMessage(text: string): Promise<string> {
    const parsed = JSON.parse(text) as Message | Message[];
    if (Array.isArray(parsed) && this.id === null) return text;
    const { jsonrpc, id, method, result, error } = parsed as Message;
    if (jsonrpc !== "2.0") throw new Error("not JSON-RPC");
    this.askedClient = method !== undefined && id !== undefined;
    if (this.waiting && method === undefined && (id === this.id || (error && id == null))) {
      if (error) await this.#finish("rejected", "error", String(error.message));
      else if (!result) throw new Error("an answer with no result");
      // The client is to call again with more input, and that call is the one that counts.
      else if (result.resultType === "input_required") await this.#finish("never", "partial");
      else if (result.isError) await this.#finish("failed", "error", textOf(result));
      else await this.#finish("succeeded", "success");
    }
    // A list is known by its shape, because a resumed stream can bring one without its request.
    return Array.isArray(result?.tools) ? this.#hideTools(parseExactly(text) as Message) : text;
  }

  async #hideTools(message: Message): Promise<string> {
    const { context, upstream } = this;
    const result = message.result as { tools: { name?: unknown }[]; cacheScope?: string };
    await rememberTools(context, upstream, describeUpstreamTools(result.tools));
    const { policy } = (await policyOf(context, context.caller, upstream.name)).inForce;
    result.tools = result.tools.filter((tool) => !isHidden(policy, String(tool?.name)));
    if (result.cacheScope) result.cacheScope = "private";
    return JSON.stringify(message);
  }

  /** Ends the exchange without the server's answer, and gives the error that the client gets instead. */
  async fail(what: string, outcome: Extract<CallOutcome, "never" | "unknown">): Promise<string> {
    const effect = !this.admitted
      ? ""
      : outcome === "never"
        ? " The call did not run."
        : " The call may have run, and was not sent again.";
    const message = `Upstream server "${this.upstream.name}" ${what}.`;
    await this.#finish(outcome, "error", message);
    return rpcError(this.id, UPSTREAM_FAILED, message + effect);
  }

  /** Ends the exchange with an unknown outcome: the client went away, or will get the answer on another stream. */
  abandon(): Promise<void> {
    return this.#finish("unknown", "partial");
  }
}
