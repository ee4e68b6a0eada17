/** Readers for the values of OTLP/JSON. */

import { amount, fields, items, word } from "../../platform/loose-json.ts";

export type Attributes = Map<unknown, string | undefined>;

const LATEST_NANOS = 2 ** 64;

/** The attributes of each owner as text. Of two with one key, the later owner's counts. */
export function attributesOf(...owners: unknown[]): Attributes {
  return new Map(
    owners
      .flatMap((owner) => items(fields(owner).attributes))
      .map(({ key, value }) => {
        const { stringValue, intValue, doubleValue, boolValue } = fields(value);
        return [key, word(stringValue ?? intValue ?? doubleValue ?? boolValue?.toString())];
      }),
  );
}

/** Reads a trace or span id as hex. The standard says hex, but Tempo and protobuf's own JSON write base64. */
export function hexId(value: unknown): string {
  const id = word(value) ?? "";
  return /^[\da-f]*$/i.test(id) ? id.toLowerCase() : Buffer.from(id, "base64").toString("hex");
}

export function microseconds(nanos: unknown): number | undefined {
  const value = amount(nanos);
  return value && value < LATEST_NANOS ? Math.round(value / 1000) : undefined;
}

/** A call's place in its agent session. A session comes in separate exports, so only times can order its calls. */
export const placeAt = (start: number | undefined) => ({
  timestamp: start && Math.floor(start / 1000),
  position: start && start % 1000,
});
