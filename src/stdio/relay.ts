import type { Gate } from "../local/gate.ts";
import { newId } from "../platform/crypto.ts";
import { fields, isFields, jsonIn } from "../platform/loose-json.ts";
import type { Origin } from "../protocol/calls/record.ts";
import { withoutValues } from "../protocol/calls/without-values.ts";
import { type EndedCall, type Ending, endingOfAnswer, failureOf, SETTLED_PER_REQUEST } from "../protocol/gateway.ts";
import {
  agentOfClient,
  clientInfoIn,
  hasHugeNumber,
  type Id,
  type Inbound,
  parseExactly,
  RpcRefusal,
  readMessage,
  refusalOf,
  rpcError,
  UPSTREAM_FAILED,
  withNote,
} from "../protocol/inbound.ts";

/** Passes messages between a client and a stdio server under the server's policy, each way in the order sent. */

/** Successes are settled together after this long, so that a call costs one request. */
const GATHER_MS = 200;

interface Running {
  args: unknown;
  startedAt: number;
  ticket?: string;
  note?: string;
}

export class Relay {
  readonly #session = newId("stdio");
  readonly #running = new Map<Id, Running>();
  #ended: EndedCall[] = [];
  #settling = Promise.resolve();
  #forwarding = Promise.resolve();
  #hasStopped = false;

  constructor(
    private readonly gate: Gate,
    private readonly toServer: (line: string) => void,
    private readonly toClient: (line: string) => void,
    private readonly origin: Origin = {},
  ) {}

  fromClient(line: string): void {
    let message: Inbound;
    try {
      message = readMessage(line);
    } catch (error) {
      if (!(error instanceof RpcRefusal)) throw error;
      const { id } = fields(jsonIn(line));
      this.toClient(rpcError(typeof id === "string" || typeof id === "number" ? id : null, error.code, error.message));
      return;
    }
    // Written out again, such a number would lose digits.
    const body = hasHugeNumber(line) ? line : message.body;
    this.origin.agent ??= agentOfClient(clientInfoIn(message.params));
    const admitting =
      message.call &&
      this.gate.admit(message.call.tool, () => ({ session: this.#session, origin: this.origin, message: body }));
    this.#forwarding = this.#forwarding.then(async () => {
      const { refusal, ticket, note } = (await admitting) ?? {};
      const { id, call, method, params } = message;
      if (refusal) return this.toClient(refusalOf(message, refusal));
      if (call && id !== null) this.#running.set(id, { args: call.args, startedAt: performance.now(), ticket, note });
      if (this.#hasStopped) return id === null ? undefined : this.#fail(id, "never");
      this.toServer(body);
      if (method === "notifications/cancelled")
        void this.#end(params.requestId as Id, { outcome: "unknown", status: "partial" });
    });
  }

  /** Resolves once all that the client has sent has been passed on or refused. */
  forwarded = () => this.#forwarding;

  async fromServer(line: string): Promise<void> {
    const { id, method, result, error } = fields(jsonIn(line));
    const call = method === undefined ? this.#running.get(id as Id) : undefined;
    if (call) {
      await this.#end(id as Id, endingOfAnswer({ result, error }));
      return this.toClient(call.note && !hasHugeNumber(line) ? withNote(line, call.note) : line);
    }
    this.toClient(Array.isArray(fields(result).tools) ? await this.#withoutHidden(line) : line);
  }

  async #withoutHidden(line: string): Promise<string> {
    const message = parseExactly(line);
    const result = fields(fields(message).result);
    const tools = (result.tools as unknown[]).filter(isFields);
    const hidden = await this.gate.hiddenOf(
      tools.map(({ name, annotations, inputSchema }) => ({ name, annotations, inputSchema })),
    );
    result.tools = tools.filter(({ name }) => !hidden.includes(String(name)));
    return JSON.stringify(message);
  }

  /** A failure is settled before the client hears of it, so that a retry meets the counters as they should be. */
  async #end(id: Id, { error, ...ending }: Ending): Promise<void> {
    const { ticket, args, startedAt = 0 } = this.#running.get(id) ?? {};
    this.#running.delete(id);
    if (!ticket) return;
    this.#ended.push({
      ...ending,
      ticket,
      error: error && withoutValues(error, args),
      durationMs: performance.now() - startedAt,
    });
    if (ending.outcome !== "succeeded") await this.#settle();
    else if (this.#ended.length === 1) setTimeout(() => this.#settle(), GATHER_MS);
  }

  #settle(): Promise<void> {
    this.#settling = this.#settling.then(async () => {
      // A call that cannot be settled stays in the log with no result.
      while (this.#ended.length > 0) await this.gate.settle(this.#ended.splice(0, SETTLED_PER_REQUEST)).catch(() => {});
    });
    return this.#settling;
  }

  async #fail(id: Id, outcome: "never" | "unknown"): Promise<void> {
    const error = failureOf(this.gate.server, "has stopped");
    this.toClient(
      rpcError(id, UPSTREAM_FAILED, `${error} The call ${outcome === "never" ? "did not run" : "may have run"}.`),
    );
    await this.#end(id, { outcome, status: "error", error });
  }

  /** Answers and settles the calls that the server, which has stopped, left unanswered. */
  async close(): Promise<void> {
    this.#hasStopped = true;
    await Promise.all([...this.#running.keys()].map((id) => this.#fail(id, "unknown")));
    await this.#forwarding;
    await this.#settle();
  }
}
