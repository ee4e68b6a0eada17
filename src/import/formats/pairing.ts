import { Problem } from "../../platform/errors.ts";
import { isGlobalId } from "../../platform/loose-json.ts";
import { familyOf } from "../../protocol/calls/families.ts";
import type { Intent } from "../../protocol/calls/intent.ts";
import type { CallRecord } from "../../protocol/calls/record.ts";
import { describeCall, type Setting } from "./describe.ts";
import { digest, type Result, type Sink } from "./format.ts";

/** A shorter delay may be a hook's or the machine's, and is not taken for a person's. */
const LEAST_WAIT_MS = 5000;

interface Start {
  sessionId: string;
  intent: Intent;
  /** The id by which the result refers to this call. */
  callId: string;
  /** A unique id for the call, where `callId` does not give one. */
  id?: string;
  at?: number;
  setting?: Setting;
}

interface Session {
  position: number;
  timestamp?: number;
  /** When a call last began or ended. Time before that belongs to the model, or to that other call. */
  lastEvent: number;
  /** The checks that have run since anything changed. */
  checked: Set<string>;
}

interface Open extends Start {
  place: Pick<CallRecord, "id" | "sessionId" | "timestamp" | "position">;
  session: Session;
}

/** Joins calls to their results, which come later and in any order. A call keeps the place where it was made. */
export class Pairing {
  #open = new Map<string, Open[]>();
  #started = new Set<string>();
  #sessions = new Map<string, Session>();

  constructor(private readonly sink: Sink) {}

  start(start: Start): void {
    const { sessionId, intent, callId, at } = start;
    const waiting = this.#open.get(callId) ?? [];
    const session = this.#sessions.get(sessionId) ?? { position: 0, lastEvent: 0, checked: new Set() };
    const { position } = session;
    const id = start.id ?? (isGlobalId(callId) ? callId : digest(sessionId, callId, intent.stableName, at, position));
    if (waiting.some(({ place }) => place.id === id)) return;
    const timestamp = at === undefined ? session.timestamp : Math.max(at, session.timestamp ?? 0);
    const lastEvent = Math.max(session.lastEvent, at ?? 0);
    this.#sessions.set(sessionId, Object.assign(session, { position: position + 1, timestamp, lastEvent }));
    this.#started.add(callId);
    this.#open.set(callId, [...waiting, { ...start, session, place: { id, sessionId, timestamp, position } }]);
  }

  /** Emits a call with its result. Throws if the file has no such call. */
  finish(callId: string, result: Result, at?: number): void {
    if (!this.#started.has(callId))
      throw new Problem("invalid", "a result whose call is not in this file. Import the file that has the call");
    const waiting = this.#open.get(callId);
    const open = waiting?.shift();
    if (!open) return;
    if (waiting?.length === 0) this.#open.delete(callId);
    const { intent, session, place, setting = {} } = open;
    const call = describeCall(intent, result, setting);
    const elapsed = at !== undefined && open.at !== undefined && at >= open.at ? at - open.at : undefined;

    // A sub-agent is stopped while it works, and anything else mostly before it begins.
    const neverRan = call.kind === "refusal" && familyOf(intent.name) !== "agent";
    const ranMs = result.ranMs ?? (intent.isInstant || neverRan ? 0 : undefined);
    const waited = at && elapsed !== undefined && ranMs !== undefined ? at - session.lastEvent - ranMs : undefined;
    session.lastEvent = Math.max(session.lastEvent, at ?? 0);

    const ran = call.kind === undefined || call.kind === "check" || call.kind === "no_match";
    const isRerun =
      ran &&
      intent.changesNothing &&
      intent.checks.length > 0 &&
      intent.checks.every((check) => session.checked.has(check));
    if (!intent.changesNothing) session.checked.clear();
    else if (ran) for (const check of intent.checks) session.checked.add(check);

    this.sink.call({
      ...place,
      ...call,
      durationMs: result.durationMs ?? elapsed,
      waitedMs: waited === undefined ? undefined : waited >= LEAST_WAIT_MS ? waited : 0,
      rerun: isRerun || undefined,
    });
  }

  /** Notes that a person has spoken, and so may have changed any file. */
  interrupt(): void {
    for (const { checked } of this.#sessions.values()) checked.clear();
  }

  end(): void {
    for (const { place, intent, setting = {} } of [...this.#open.values()].flat())
      this.sink.call({ ...place, ...describeCall(intent, { resultStatus: "partial" }, setting) });
    this.#open.clear();
  }
}
