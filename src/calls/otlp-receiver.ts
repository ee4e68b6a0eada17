import type { Context } from "hono";
import { Problem, type ProblemCode } from "../platform/errors.ts";
import { LIMITS, parseJson } from "../platform/limits.ts";
import { type Fields, isFields } from "../platform/loose-json.ts";
import { type App, readBytes } from "../platform/worker/http.ts";
import { readLogs } from "../protocol/otlp/claude-code.ts";
import { readSpans, resourceSpansOf } from "../protocol/otlp/spans.ts";
import { ingest } from "./ingest.ts";
import { decodeRequest, encodePartialSuccess, encodeStatus, type Signal } from "./otlp-protobuf.ts";
import { callsOfSpans } from "./span-notes.ts";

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

function parseRequest(signal: Signal, bytes: Uint8Array): Fields {
  const request = parseJson(new TextDecoder().decode(bytes));
  const list = isFields(request) && (signal === "log" ? request.resourceLogs : resourceSpansOf(request));
  if (isFields(request) && (Array.isArray(list) || Object.keys(request).length === 0)) return request;
  const wanted = signal === "log" ? "resourceLogs" : "resourceSpans";
  throw new Problem("invalid", `The body is not an OTLP ${signal} export. Send an object with a "${wanted}" list.`);
}

const typeOf = (c: Context<App>) => c.req.header("content-type")?.split(";")[0]?.trim().toLowerCase();

/** Handles an OTLP/HTTP export by storing its tool calls and tokens. Answers in the request's encoding. */
export const receiver = (signal: Signal) => async (c: Context<App>) => {
  const isProtobuf = typeOf(c) === PROTOBUF;
  if (!isProtobuf && typeOf(c) !== "application/json")
    throw new Problem("invalid", `Send ${signal}s with Content-Type application/json or ${PROTOBUF}.`);
  const request = (isProtobuf ? decodeRequest : parseRequest)(signal, await unpacked(c.req.raw));
  const found = signal === "log" ? readLogs(request) : readSpans(request);
  const calls = "calls" in found ? found.calls : await callsOfSpans(c.var, found.spans);
  await ingest(c.var, { calls, usage: found.usage });

  const { rejected } = found;
  const [count, errorMessage] =
    signal === "log"
      ? ["rejectedLogRecords", "A tool event has to be Claude Code's, with a tool name and a session id."]
      : ["rejectedSpans", "A tool span needs a tool name, a trace id and a span id."];
  if (!isProtobuf) return c.json(rejected ? { partialSuccess: { [count]: rejected, errorMessage } } : {});
  return c.body(rejected ? encodePartialSuccess(rejected, errorMessage) : new Uint8Array(), 200, {
    "content-type": PROTOBUF,
  });
};

const GRPC_CODES: Record<ProblemCode, number> = {
  invalid: 3,
  not_found: 5,
  forbidden: 7,
  too_large: 8,
  rate_limited: 8,
  conflict: 10,
  internal: 13,
  unavailable: 14,
  unauthenticated: 16,
};

/** A problem as OTLP wants it: a Status, in the request's encoding. In JSON it also has the usual `error`. */
export function otlpError(c: Context<App>, { code, message, status, retryable }: Problem): Response {
  if (typeOf(c) === PROTOBUF)
    return c.body(encodeStatus(GRPC_CODES[code], message), status, { "content-type": PROTOBUF });
  return c.json({ code: GRPC_CODES[code], message, error: { code, message, retryable } }, status);
}
