import { Problem } from "../../platform/errors.ts";
import { amount, type Fields, word } from "../../platform/loose-json.ts";
import { clip } from "../../platform/text.ts";
import { CALL_STATUSES, type CallRecord } from "../../protocol/calls/record.ts";
import { digest, type Format, required, type Sink, timeOf } from "./format.ts";

const YES_OR_NO = new Map([
  ["true", true],
  ["yes", true],
  ["1", true],
  ["false", false],
  ["no", false],
  ["0", false],
]);

const refuse = (field: string, value: unknown, wanted: string) =>
  new Problem("invalid", `${field} is ${clip(JSON.stringify(value), 40)}. Write ${wanted}`);

/** Normalises keys, so that `sessionId`, `session_id` and `SessionID` are one field, and drops empty values. */
function normalized(record: Fields): Fields {
  const line: Fields = {};
  for (const key in record) {
    if (record[key] !== null && record[key] !== "") line[key.toLowerCase().replace(/[_ -]/g, "")] = record[key];
  }
  return line;
}

function callIn(line: Fields): CallRecord {
  const status = line.resultstatus === undefined ? "success" : word(line.resultstatus)?.toLowerCase();
  const resultStatus = CALL_STATUSES.find((known) => known === status);
  if (!resultStatus) throw refuse("resultStatus", line.resultstatus, `one of ${CALL_STATUSES.join(", ")}`);
  const durationMs = amount(line.durationms);
  if (durationMs === undefined && line.durationms !== undefined)
    throw refuse("durationMs", line.durationms, "a plain number");
  if (line.timestamp !== undefined && !word(line.timestamp))
    throw refuse("timestamp", line.timestamp, "a number or a date");
  return {
    sessionId: required(line.sessionid, "sessionId"),
    toolName: required(line.toolname, "toolName"),
    resultStatus,
    timestamp: timeOf(line.timestamp),
    durationMs,
    error: word(line.error),
    phase: word(line.phase),
  };
}

/** Fields that a call's id does not depend on, so that adding them to a file adds no call. */
const originIn = (line: Fields) => ({ repo: word(line.repo), agent: word(line.agent), model: word(line.model) });

/** Reads records that hold the arguments of `log_tool_call`, or an outcome as `{sessionId, succeeded}`. */
export function callLineFormat(sink: Sink): Format {
  const sessions = new Map<string, { id: string; position: number; timestamp?: number }>();
  /** How often each identical call has been seen. Keyed by a number, which takes far less memory than a string. */
  const occurrences = new Map<number, number>();

  /**
   * Derives a call's id from its content. A timestamp tells it from a similar call in another file; without one, the id
   * also depends on the calls before it.
   */
  function identify(call: CallRecord, previous = ""): string {
    if (call.timestamp === undefined) return digest(previous, call);
    const content = digest(call);
    const key = Number.parseInt(content.slice(0, 13), 16);
    const occurrence = (occurrences.get(key) ?? 0) + 1;
    occurrences.set(key, occurrence);
    return `${content}:${occurrence}`;
  }

  return {
    read(record) {
      if ("hook_event_name" in record || ("type" in record && !("toolName" in record && "resultStatus" in record)))
        return false;
      const line = normalized(record);
      if ("toolname" in line || "resultstatus" in line) {
        const call = callIn(line);
        const last = sessions.get(call.sessionId);
        const place = {
          id: identify(call, last?.id),
          position: last ? last.position + 1 : 0,
          timestamp: call.timestamp ?? last?.timestamp,
        };
        sessions.set(call.sessionId, place);
        sink.call(Object.assign(call, place, originIn(line)));
      } else if ("succeeded" in line) {
        const succeeded = YES_OR_NO.get(String(line.succeeded).trim().toLowerCase());
        if (succeeded === undefined) throw refuse("succeeded", line.succeeded, "true or false");
        sink.outcome({ sessionId: required(line.sessionid, "sessionId"), succeeded });
      } else return false;
      return true;
    },
  };
}
