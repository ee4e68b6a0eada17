import { Buffer } from "node:buffer";
import { checkNesting } from "../platform/limits.ts";
import { isFields } from "../platform/loose-json.ts";
import { argumentAt } from "../policy/conditions.ts";
import { fold } from "../protocol/policy/model.ts";
import type { UpstreamTool } from "./classify.ts";

/** Parses a client's message so that what the policy checks and what is forwarded cannot differ. Pure. */

export type Id = string | number;

export class RpcRefusal extends Error {
  constructor(
    readonly code: number,
    message: string,
  ) {
    super(message);
  }
}

const [PARSE_ERROR, INVALID_REQUEST, INVALID_PARAMS, HEADER_MISMATCH] = [-32700, -32600, -32602, -32020];
const ENVELOPE = ["jsonrpc", "id", "method", "params", "result", "error"];
const GUARDED = ["tools/call", "tools/list"];
const PASSED_ON = [
  "accept",
  "mcp-protocol-version",
  "mcp-method",
  "mcp-name",
  "last-event-id",
  "traceparent",
  "tracestate",
];

export interface Inbound {
  /** The message serialised again, so that a duplicate key is forwarded once, with the value that was checked. */
  body: string;
  /** Set when the message is a request. */
  id: Id | null;
  method: string | null;
  params: Record<string, unknown>;
  call: { tool: string; args: unknown } | null;
}

/** Parses JSON, keeping the digits of integers too large for a double. Policy conditions cannot compare those. */
export function parseExactly(text: string): unknown {
  const plain = JSON.parse(text);
  checkNesting(plain, 100);
  if (!/\d{16}/.test(text)) return plain;
  const { rawJSON } = JSON as unknown as { rawJSON(source: string): unknown };
  return JSON.parse(text, (_, value, context?: { source?: string }) =>
    typeof value === "number" && !Number.isSafeInteger(value) && /^-?\d+$/.test(context?.source ?? "")
      ? rawJSON(context?.source as string)
      : value,
  );
}

function methodOf(message: unknown): string | null {
  if (!isFields(message) || Object.keys(message).some((key) => !ENVELOPE.includes(key))) {
    throw new RpcRefusal(INVALID_REQUEST, `A message is an object with no other keys than ${ENVELOPE.join(", ")}.`);
  }
  const { method } = message;
  if (method === undefined) return null;
  if (
    typeof method !== "string" ||
    !/^[!-~]+$/.test(method) ||
    (GUARDED.includes(fold(method)) && !GUARDED.includes(method))
  ) {
    throw new RpcRefusal(INVALID_REQUEST, "The method must be spelled exactly as the protocol has it.");
  }
  return method;
}

export function readMessage(text: string): Inbound {
  let message: unknown;
  try {
    message = parseExactly(text);
    checkNesting(message);
  } catch (error) {
    throw new RpcRefusal(PARSE_ERROR, `The body cannot be read: ${(error as Error).message}`);
  }
  const body = JSON.stringify(message);
  if (Array.isArray(message)) {
    if (message.some((part) => GUARDED.includes(methodOf(part) ?? "")))
      throw new RpcRefusal(INVALID_REQUEST, "Send tool requests one at a time, not in a batch.");
    return { body, id: null, method: null, params: {}, call: null };
  }
  const method = methodOf(message);
  const { id: givenId, params: givenParams } = message as Record<string, unknown>;
  const id = method !== null && (typeof givenId === "string" || typeof givenId === "number") ? givenId : null;
  const params = isFields(givenParams) ? givenParams : {};
  if (method !== "tools/call") return { body, id, method, params, call: null };
  if (id === null) throw new RpcRefusal(INVALID_REQUEST, "A tool call is a request, and needs an id.");
  const [tool, args = {}] = [argumentAt(params, ["name"]), argumentAt(params, ["arguments"])];
  if (typeof tool !== "string" || /\p{C}/u.test(tool) || !isFields(args)) {
    throw new RpcRefusal(
      INVALID_PARAMS,
      "A tool call needs one `name`, a string, and at most one `arguments`, an object.",
    );
  }
  return { body, id, method, params, call: { tool, args } };
}

const decoded = (header: string) =>
  header.replace(/^=\?base64\?(.*)\?=$/, (_, encoded) => Buffer.from(encoded, "base64").toString());

/** Picks the client's headers to forward, never its token. Throws if one of them contradicts the body. */
export function headersFor(given: Headers, message: Inbound | null, tool: UpstreamTool | undefined): Headers {
  const headers = new Headers(
    PASSED_ON.flatMap((name): [string, string][] => (given.has(name) ? [[name, given.get(name) as string]] : [])),
  );
  if (message) headers.set("content-type", "application/json");
  const mirrors: [string, unknown][] = [
    ["mcp-method", message?.method],
    ["mcp-name", message?.params.name ?? message?.params.uri ?? message?.params.taskId],
    ...Object.entries(tool?.mirrored ?? {}).map(([name, path]): [string, unknown] => [
      name,
      argumentAt(message?.call?.args, path),
    ]),
  ];
  for (const [name, value] of mirrors) {
    const header = given.get(name);
    if (header === null) continue;
    const agrees = ["string", "number", "boolean"].includes(typeof value) && decoded(header) === String(value);
    if (!agrees) throw new RpcRefusal(HEADER_MISMATCH, `The ${name} header disagrees with the body.`);
    headers.set(name, header);
  }
  return headers;
}
