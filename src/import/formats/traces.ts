import { Problem } from "../../platform/errors.ts";
import { plural } from "../../platform/text.ts";
import { callsInTraces, resourceSpansOf } from "../../protocol/calls/otlp.ts";
import type { Format, Sink } from "./format.ts";

/** Reads OTLP/JSON trace exports, and ignores the metrics and logs that collectors write to the same file. */
export const traceFormat = (sink: Sink): Format => ({
  read(record) {
    if (!Array.isArray(resourceSpansOf(record))) return "resourceMetrics" in record || "resourceLogs" in record;
    const { calls, rejected } = callsInTraces(record);
    for (const call of calls) sink.call(call);
    if (rejected)
      throw new Problem("invalid", `${plural(rejected, "tool span")} without a name or ids. Export them with both`);
    return true;
  },
});
