import type { Context } from "hono";
import { Problem } from "../platform/errors.ts";
import { LIMITS, parseJson } from "../platform/limits.ts";
import { type Fields, isFields } from "../platform/loose-json.ts";
import { type App, readBytes } from "../platform/worker/http.ts";
import { callsInTraces, resourceSpansOf } from "../protocol/calls/otlp.ts";
import { ingest } from "./ingest.ts";
import { decodeTraces, encodeResponse, type TraceResponse } from "./otlp-protobuf.ts";

const PROTOBUF = "application/x-protobuf";

/** Reads the request's body, decompressing gzip. The size limit applies to the decompressed body. */
async function unpacked({ headers, body }: Request): Promise<Uint8Array> {
  const encoding = headers.get("content-encoding")?.toLowerCase() ?? "identity";
  if (encoding === "identity") return readBytes(body, LIMITS.bulkBodyBytes);
  if (encoding !== "gzip") throw new Problem("invalid", "Send the body with Content-Encoding gzip, or with none.");
  return readBytes(body?.pipeThrough(new DecompressionStream("gzip")) ?? null, LIMITS.bulkBodyBytes).catch((error) => {
    throw error instanceof Problem
      ? error
      : new Problem("invalid", "The body is not gzip. Check its Content-Encoding.");
  });
}

function parseTraces(bytes: Uint8Array): Fields {
  const request = parseJson(new TextDecoder().decode(bytes));
  if (isFields(request) && (Array.isArray(resourceSpansOf(request)) || Object.keys(request).length === 0))
    return request;
  throw new Problem("invalid", 'The body is not an OTLP trace export. Send an object with a "resourceSpans" list.');
}

/** Handles an OTLP/HTTP trace export by storing its tool calls. Answers in the request's encoding. */
export async function receiveTraces(c: Context<App>): Promise<Response> {
  const type = c.req.header("content-type")?.split(";")[0]?.trim().toLowerCase();
  if (type !== PROTOBUF && type !== "application/json") {
    throw new Problem("invalid", `Send traces with Content-Type application/json or ${PROTOBUF}.`);
  }
  const bytes = await unpacked(c.req.raw);
  const { calls, rejected } = callsInTraces(type === PROTOBUF ? decodeTraces(bytes) : parseTraces(bytes));
  await ingest(c.var, calls);
  const errorMessage = "A tool span needs a tool name, a trace id and a span id.";
  const answer: TraceResponse = rejected ? { partialSuccess: { rejectedSpans: rejected, errorMessage } } : {};
  if (type !== PROTOBUF) return c.json(answer);
  return new Response(encodeResponse(answer), { headers: { "content-type": PROTOBUF } });
}
