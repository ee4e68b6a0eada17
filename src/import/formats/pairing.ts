import { isGlobalId } from "../../platform/loose-json.ts";
import { asksAPerson, familyOf } from "../../protocol/calls/families.ts";
import type { Intent } from "../../protocol/calls/intent.ts";
import type { CallRecord } from "../../protocol/calls/record.ts";
import { describeCall, type Setting } from "./describe.ts";
import { digest, type FileSink, type Result } from "./format.ts";

/** A shorter delay is not taken for a person's. It may be a hook's, or the 5 s that an edit gives a language server. */
const LEAST_WAIT_MS = 6000;
const MOST_EARLY = 100;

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
  /** How many of its open calls may take a while. */
  slow: number;
  /** The checks that have run since anything changed. */
  checked: Set<string>;
}

interface Open extends Start {
  place: Pick<CallRecord, "id" | "sessionId" | "timestamp" | "position">;
  session: Session;
}

/** How long a call that ended at `at` waited for a person. Undefined if the log does not tell that from running. */
function waitOf({ intent, session }: Open, { resultStatus, ranMs, unasked }: Result, at: number): number | undefined {
  const family = familyOf(intent.name);
  // A sub-agent is stopped while it works, and anything else mostly before it begins.
  const wasAsked = asksAPerson(intent.name) || (resultStatus === "refused" && family !== "agent");
  if (!wasAsked && (unasked === "everything" || (unasked === "edits" && family === "edit"))) return 0;
  // Agents may hold back a result until the slow call beside it has ended. Edits are made one at a time.
  if (!wasAsked && session.slow > 0 && family !== "edit") return undefined;
  const ran = ranMs ?? (wasAsked || intent.isInstant ? 0 : undefined);
  if (ran === undefined) return undefined;
  const waited = at - session.lastEvent - ran;
  return waited >= LEAST_WAIT_MS ? waited : 0;
}

/** Joins calls to their results, which mostly come later, and in any order. A call keeps the place where it was made. */
export class Pairing {
  #open = new Map<string, Open[]>();
  #started = new Set<string>();
  /** The latest results that came before their calls, as Claude Code sometimes writes them. */
  #early = new Map<string, { result: Result; at?: number; found(): void }>();
  #sessions = new Map<string, Session>();

  constructor(private readonly sink: FileSink) {}

  start(start: Start): void {
    const { sessionId, intent, callId, at } = start;
    const waiting = this.#open.get(callId) ?? [];
    const session = this.#sessions.get(sessionId) ?? { position: 0, lastEvent: 0, slow: 0, checked: new Set() };
    const { position } = session;
    const id = start.id ?? (isGlobalId(callId) ? callId : digest(sessionId, callId, intent.stableName, at, position));
    if (waiting.some(({ place }) => place.id === id)) return;
    const timestamp = at === undefined ? session.timestamp : Math.max(at, session.timestamp ?? 0);
    const lastEvent = Math.max(session.lastEvent, at ?? 0);
    this.#sessions.set(sessionId, Object.assign(session, { position: position + 1, timestamp, lastEvent }));
    if (!intent.isInstant) session.slow++;
    this.#started.add(callId);
    this.#open.set(callId, [...waiting, { ...start, session, place: { id, sessionId, timestamp, position } }]);
    const early = this.#early.get(callId);
    if (!early) return;
    this.#early.delete(callId);
    early.found();
    this.finish(callId, early.result, early.at);
  }

  /** Emits a call with its result. One whose call the file never has is reported as skipped. */
  finish(callId: string, result: Result, at?: number): void {
    if (!this.#started.has(callId)) this.#hold(callId, result, at);
    const waiting = this.#open.get(callId);
    const open = waiting?.shift();
    if (!open) return;
    if (waiting?.length === 0) this.#open.delete(callId);
    const { intent, session, place, setting = {} } = open;
    const call = describeCall(intent, result, setting);
    const elapsed = at !== undefined && open.at !== undefined && at >= open.at ? at - open.at : undefined;

    if (!intent.isInstant) session.slow--;
    const waitedMs = at && elapsed !== undefined ? waitOf(open, result, at) : undefined;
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
      waitedMs,
      rerun: isRerun || undefined,
    });
  }

  #hold(callId: string, result: Result, at?: number): void {
    if (this.#early.has(callId)) return;
    const found = this.sink.skipUnless("a result whose call is not in this file. Import the file that has the call");
    this.#early.set(callId, { result, at, found });
    if (this.#early.size > MOST_EARLY) this.#early.delete(this.#early.keys().next().value as string);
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
