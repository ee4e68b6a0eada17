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
const flag: Type = { wire: WireType.Varint, read: (reader) => reader.bool() };
const real: Type = { wire: WireType.Bit64, read: (reader) => reader.double() };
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

/** The fields of opentelemetry-proto's trace.proto and logs.proto that a call is made from, under their JSON names. */
const value = one({
  1: ["stringValue", text],
  2: ["boolValue", flag],
  3: ["intValue", integer],
  4: ["doubleValue", real],
});
const attributes = many({ 1: ["key", text], 2: ["value", value] });
const spans = many({
  1: ["traceId", id],
  2: ["spanId", id],
  4: ["parentSpanId", id],
  5: ["name", text],
  7: ["startTimeUnixNano", time],
  8: ["endTimeUnixNano", time],
  9: ["attributes", attributes],
  11: ["events", many({ 2: ["name", text], 3: ["attributes", attributes] })],
  15: ["status", one({ 2: ["message", text], 3: ["code", integer] })],
});
const logRecords = many({
  1: ["timeUnixNano", time],
  5: ["body", value],
  6: ["attributes", attributes],
  11: ["observedTimeUnixNano", time],
  12: ["eventName", text],
});
const resource = one({ 1: ["attributes", attributes] });

const REQUESTS = {
  trace: {
    1: ["resourceSpans", many({ 1: ["resource", resource], 2: ["scopeSpans", many({ 2: ["spans", spans] })] })],
  },
  log: {
    1: ["resourceLogs", many({ 1: ["resource", resource], 2: ["scopeLogs", many({ 2: ["logRecords", logRecords] })] })],
  },
} satisfies Record<string, Schema>;
export type Signal = keyof typeof REQUESTS;

/** Decodes a protobuf export request into the shape of OTLP/JSON. */
export function decodeRequest(signal: Signal, bytes: Uint8Array): Fields {
  try {
    return decode(REQUESTS[signal], bytes);
  } catch (error) {
    throw new Problem(
      "invalid",
      `The body is not an OTLP ${signal} export (${messageOf(error)}). Check its Content-Type.`,
    );
  }
}

/** A google.rpc.Status, or an export's partial success. Both are a number and a message. */
export const encodeStatus = (number: number, message: string) =>
  new BinaryWriter().tag(1, WireType.Varint).int64(number).tag(2, WireType.LengthDelimited).string(message).finish();

export const encodePartialSuccess = (rejected: number, message: string) =>
  new BinaryWriter().tag(1, WireType.LengthDelimited).bytes(encodeStatus(rejected, message)).finish();
