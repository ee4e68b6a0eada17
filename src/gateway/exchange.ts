import type { AdmittedCall } from "../mcp/pipeline.ts";
import type { ToolContext } from "../platform/worker/tool.ts";
import { policyOf } from "../policy/store.ts";
import { type CallOutcome, type Ending, endingOfAnswer, failureOf } from "../protocol/gateway.ts";
import { type Id, parseExactly, rpcError, UPSTREAM_FAILED, withNote } from "../protocol/inbound.ts";
import { isHidden } from "../protocol/policy/model.ts";
import { describeUpstreamTools } from "./classify.ts";
import { rememberTools, type Upstream } from "./servers.ts";

interface Message {
  jsonrpc?: unknown;
  id?: unknown;
  method?: unknown;
  result?: { tools?: unknown };
  error?: { message?: unknown };
}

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

  async #finish(ending: Ending): Promise<void> {
    const { admitted } = this;
    this.admitted = null;
    this.waiting = false;
    await admitted?.finish(ending);
  }

  /** Inspects a server's message, and returns the text to send the client. Throws if it is not JSON-RPC. */
  async relayMessage(text: string): Promise<string> {
    const parsed = JSON.parse(text) as Message | Message[];
    if (Array.isArray(parsed) && this.id === null) return text;
    const { jsonrpc, id, method, result, error } = parsed as Message;
    if (jsonrpc !== "2.0") throw new Error("not JSON-RPC");
    this.askedClient = method !== undefined && id !== undefined;
    if (this.waiting && method === undefined && (id === this.id || (error && id == null))) {
      if (!error && !result) throw new Error("an answer with no result");
      const note = this.admitted?.note;
      await this.#finish(endingOfAnswer({ result, error }));
      if (note) return withNote(text, note);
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
    const message = failureOf(this.upstream.name, what);
    await this.#finish({ outcome, status: "error", error: message });
    return rpcError(this.id, UPSTREAM_FAILED, message + effect);
  }

  /** Ends the exchange with an unknown outcome: the client went away, or will get the answer on another stream. */
  abandon(): Promise<void> {
    return this.#finish({ outcome: "unknown", status: "partial" });
  }
}
