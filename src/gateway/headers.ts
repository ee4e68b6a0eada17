import { Buffer } from "node:buffer";
import { type Inbound, RpcRefusal } from "../protocol/inbound.ts";
import { argumentAt } from "../protocol/policy/model.ts";
import type { UpstreamTool } from "./classify.ts";

const HEADER_MISMATCH = -32020;
const PASSED_ON = [
  "accept",
  "mcp-protocol-version",
  "mcp-method",
  "mcp-name",
  "last-event-id",
  "traceparent",
  "tracestate",
];

const decoded = (header: string) =>
  header.replace(/^=\?base64\?(.*)\?=$/, (_, encoded) => Buffer.from(encoded, "base64").toString());

/** Picks the client's headers to forward, never its token. Throws if one of them contradicts the body. */
export function headersFor(given: Headers, message: Inbound | null, tool: UpstreamTool | undefined): Headers {
  const headers = new Headers([...given].filter(([name]) => PASSED_ON.includes(name) || name.startsWith("mcp-param-")));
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
  }
  return headers;
}
