import { Buffer } from "node:buffer";
import { BinaryReader, BinaryWriter, WireType } from "@bufbuild/protobuf/wire";
import { messageOf, Problem } from "../platform/errors.ts";
import type { Fields } from "../platform/loose-json.ts";

interface Type {
  wire: WireType;
  repeated?: boolean;
  read(reader: BinaryReader): unknown;
}

const delimited = (read: Type["read"]): Type => ({ wire: WireType.LengthDelimited, read });
const text = delimited((reader) => reader.string());
const id = delimited((reader) => Buffer.from(reader.bytes()).toString("hex"));
const time: Type = { wire: WireType.Bit64, read: (reader) => String(reader.fixed64()) };
const integer: Type = { wire: WireType.Varint, read: (reader) => String(reader.int64()) };

type Schema = Record<number, [name: string, type: Type]>;

function decode(schema: Schema, bytes: Uint8Array): Fields {
  const reader = new BinaryReader(bytes);
  const decoded: Fields = {};
  while (reader.pos < reader.len) {
    const [number, wire] = reader.tag();
    const field = schema[number];
    if (field?.[1].wire !== wire) {
      reader.skip(wire, number);
      continue;
    }
    const [name, { read, repeated }] = field;
    if (repeated) {
      decoded[name] ??= [];
      (decoded[name] as unknown[]).push(read(reader));
    } else decoded[name] = read(reader);
  }
  return decoded;
}

const one = (schema: Schema) => delimited((reader) => decode(schema, reader.bytes()));
const many = (schema: Schema): Type => ({ ...one(schema), repeated: true });

/** The fields of opentelemetry/proto/trace/v1/trace.proto that a call is made from, under their JSON names. */
const attributes = many({
  1: ["key", text],
  2: ["value", one({ 1: ["stringValue", text], 3: ["intValue", integer] })],
});
const spans = many({
  1: ["traceId", id],
  2: ["spanId", id],
  5: ["name", text],
  7: ["startTimeUnixNano", time],
  8: ["endTimeUnixNano", time],
  9: ["attributes", attributes],
  11: ["events", many({ 2: ["name", text], 3: ["attributes", attributes] })],
  15: ["status", one({ 2: ["message", text], 3: ["code", integer] })],
});
const resourceSpans = many({
  1: ["resource", one({ 1: ["attributes", attributes] })],
  2: ["scopeSpans", many({ 2: ["spans", spans] })],
});

/** Decodes a protobuf ExportTraceServiceRequest into the shape of OTLP/JSON. */
export function decodeTraces(bytes: Uint8Array): Fields {
  try {
    return decode({ 1: ["resourceSpans", resourceSpans] }, bytes);
  } catch (error) {
    throw new Problem("invalid", `The body is not an OTLP trace export (${messageOf(error)}). Check its Content-Type.`);
  }
}

export interface TraceResponse {
  partialSuccess?: { rejectedSpans: number; errorMessage: string };
}

export function encodeResponse({ partialSuccess }: TraceResponse): Uint8Array {
  const writer = new BinaryWriter();
  if (partialSuccess) {
    writer.tag(1, WireType.LengthDelimited).fork();
    writer.tag(1, WireType.Varint).int64(partialSuccess.rejectedSpans);
    writer.tag(2, WireType.LengthDelimited).string(partialSuccess.errorMessage).join();
  }
  return writer.finish();
}
