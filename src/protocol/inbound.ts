import { checkNesting } from "../platform/limits.ts";
import { fields, isFields, word } from "../platform/loose-json.ts";
import { loggedOrigin } from "./calls/record.ts";
import { addNote } from "./gateway.ts";
import { argumentAt, fold } from "./policy/model.ts";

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

const [PARSE_ERROR, INVALID_REQUEST, INVALID_PARAMS] = [-32700, -32600, -32602];
const ENVELOPE = ["jsonrpc", "id", "method", "params", "result", "error"];
const GUARDED = ["tools/call", "tools/list"];

export interface Inbound {
  /** The message serialised again, so that a duplicate key is forwarded once, with the value that was checked. */
  body: string;
  /** Set when the message is a request. */
  id: Id | null;
  method: string | null;
  params: Record<string, unknown>;
  call: { tool: string; args: unknown } | null;
}

/** Whether JSON may hold a number that a double cannot. */
export const hasHugeNumber = (json: string) => /\d{16}|\d[eE]\+?\d{3}/.test(json);

/** Parses JSON, keeping the digits of such numbers, which conditions cannot compare. Node 20 cannot keep them. */
export function parseExactly(text: string): unknown {
  const plain = JSON.parse(text);
  checkNesting(plain, 100);
  if (!hasHugeNumber(text)) return plain;
  const { rawJSON } = JSON as unknown as { rawJSON(source: string): unknown };
  return JSON.parse(text, (_, value, context?: { source?: string }) =>
    typeof value === "number" &&
    context?.source &&
    !Number.isSafeInteger(value) &&
    (!Number.isFinite(value) || /^-?\d+$/.test(context.source))
      ? rawJSON(context.source)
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

export const UPSTREAM_FAILED = -32003;

export const rpcError = (id: Id | null, code: number, message: string) =>
  JSON.stringify({ jsonrpc: "2.0", id, error: { code, message } });

/** The answer to a tool call that was refused. */
export function refusalOf({ id, params }: Inbound, text: string): string {
  const isModern = "io.modelcontextprotocol/protocolVersion" in fields(params._meta);
  const result = { isError: true, content: [{ type: "text", text }], ...(isModern && { resultType: "complete" }) };
  return JSON.stringify({ jsonrpc: "2.0", id, result });
}

/** A server's answer to a tool call, with a person's note added to its result. */
export function withNote(answer: string, note: string): string {
  const message = parseExactly(answer);
  addNote(fields(message).result, note);
  return JSON.stringify(message);
}

/** The agent that an MCP client is, by the `clientInfo` of a message: `claude` for "claude-code". */
export const agentOfClient = (clientInfo: unknown) => loggedOrigin({ agent: word(fields(clientInfo).name) }).agent;

/** Where a client names itself: in its handshake or, since MCP revision 2026-07-28, in every request. */
export const clientInfoIn = (params: unknown) =>
  fields(params).clientInfo ?? fields(fields(params)._meta)["io.modelcontextprotocol/clientInfo"];
