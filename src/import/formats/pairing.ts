import { isGlobalId } from "../../platform/loose-json.ts";
import type { CallRecord } from "../../protocol/calls/record.ts";
import { digest, type Result, type Sink } from "./format.ts";

interface Start {
  sessionId: string;
  toolName: string;
  /** The id by which the result refers to this call. */
  callId: string;
  /** A unique id for the call, where `callId` does not give one. */
  id?: string;
  at?: number;
}

/** Joins calls to their results, which come later and in any order. A call keeps the place where it was made. */
export class Pairing {
  #open = new Map<string, { call: CallRecord; at?: number }[]>();
  #sessions = new Map<string, { position: number; timestamp?: number }>();

  constructor(private readonly sink: Sink) {}

  start({ sessionId, toolName, callId, id, at }: Start): void {
    const waiting = this.#open.get(callId) ?? [];
    const last = this.#sessions.get(sessionId);
    const position = last ? last.position + 1 : 0;
    const timestamp = at === undefined ? last?.timestamp : Math.max(at, last?.timestamp ?? 0);
    id ??= isGlobalId(callId) ? callId : digest(sessionId, callId, toolName, at, position);
    if (waiting.some(({ call }) => call.id === id)) return;
    this.#sessions.set(sessionId, { position, timestamp });
    waiting.push({ call: { id, sessionId, toolName, resultStatus: "partial", timestamp, position }, at });
    this.#open.set(callId, waiting);
  }

  /** Emits a call with its result. A result whose call is not in the file is ignored. */
  finish(callId: string, result: Result, at?: number): void {
    const waiting = this.#open.get(callId);
    const started = waiting?.shift();
    if (!started) return;
    if (waiting?.length === 0) this.#open.delete(callId);
    const elapsed = at !== undefined && started.at !== undefined && at >= started.at ? at - started.at : undefined;
    this.sink.call({ ...started.call, ...result, durationMs: result.durationMs ?? elapsed });
  }

  end(): void {
    for (const waiting of this.#open.values()) for (const { call } of waiting) this.sink.call(call);
    this.#open.clear();
  }
}
