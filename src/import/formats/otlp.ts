import { Problem } from "../../platform/errors.ts";
import { plural } from "../../platform/text.ts";
import { readLogs } from "../../protocol/otlp/claude-code.ts";
import { joinSpans, readSpans, resourceSpansOf, type Span } from "../../protocol/otlp/spans.ts";
import type { Format, Sink } from "./format.ts";

/** Reads OTLP/JSON trace and log exports, and ignores the metrics that collectors write to the same file. */
export function otlpFormat(sink: Sink): Format {
  const spans: Span[] = [];
  return {
    read(record) {
      if (!Array.isArray(resourceSpansOf(record)) && !("resourceLogs" in record)) return "resourceMetrics" in record;
      const [traces, logs] = [readSpans(record), readLogs(record)];
      for (const span of traces.spans) spans.push(span);
      for (const call of logs.calls) sink.call(call);
      for (const usage of [...traces.usage, ...logs.usage]) sink.usage(usage);
      const rejected = traces.rejected + logs.rejected;
      if (!rejected) return true;
      const cause = "with no name or ids, or in a log event that is not Claude Code's";
      throw new Problem("invalid", `${plural(rejected, "tool call")} ${cause}. Export them as spans, with both`);
    },
    end() {
      for (const call of joinSpans(spans, []).calls) sink.call(call);
    },
  };
}
