import { Problem } from "../platform/errors.ts";
import { LIMITS } from "../platform/limits.ts";
import { loggedName, loggedOrigin } from "../protocol/calls/record.ts";
import { briefError, secrets } from "./error-text.ts";
import type { Sink } from "./formats/format.ts";

function checkLengths(names: Record<string, string | undefined>): void {
  for (const [field, value = ""] of Object.entries(names)) {
    if (value.length > LIMITS.nameLength) {
      throw new Problem("invalid", `${field} is longer than ${LIMITS.nameLength} characters. Shorten it`);
    }
  }
}

/**
 * Wraps a sink to shorten and mask errors, and to throw on a record that the server would refuse. Every record passes
 * through it before it leaves the machine.
 */
export const outgoing = (sink: Sink): Sink => ({
  call(call) {
    checkLengths({ sessionId: call.sessionId, toolName: call.toolName, phase: call.phase });
    const error =
      call.error && (call.resultStatus !== "success" || call.kind === "environment")
        ? briefError(call.error, call.kind, call.toolName)
        : undefined;
    const path = call.path && loggedName(call.path, secrets);
    sink.call({
      ...call,
      ...loggedOrigin(call),
      toolName: loggedName(call.toolName, secrets),
      error: error || undefined,
      path,
    });
  },
  usage: (usage) =>
    sink.usage({
      ...usage,
      ...loggedOrigin(usage),
      id: usage.id.slice(0, 500),
      sessionId: loggedName(usage.sessionId),
    }),
  outcome(outcome) {
    checkLengths({ sessionId: outcome.sessionId });
    sink.outcome(outcome);
  },
});
