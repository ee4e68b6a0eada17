import { Buffer } from "node:buffer";
import { createPrivateKey, createPublicKey, type KeyObject, sign, verify } from "node:crypto";
import { z } from "zod";
import { sha256 } from "../platform/crypto.ts";
import { Problem } from "../platform/errors.ts";

const PAYLOAD_TYPE = "application/vnd.in-toto+json";

/** A DSSE envelope. */
export const Envelope = z.object({
  payloadType: z.literal(PAYLOAD_TYPE),
  payload: z.string(),
  signatures: z.array(z.object({ keyid: z.string().optional(), sig: z.string() })).max(8),
});
export type Envelope = z.infer<typeof Envelope>;

/** DSSE's pre-authentication encoding: the bytes that are really signed. */
const signedBytes = (payload: Buffer) =>
  Buffer.concat([Buffer.from(`DSSEv1 ${PAYLOAD_TYPE.length} ${PAYLOAD_TYPE} ${payload.length} `), payload]);

const keyId = (key: KeyObject) => sha256(key.export({ type: "spki", format: "der" })).slice(0, 16);

export type Signer = (payload: Buffer) => Envelope;

export function signer(privatePem: string): Signer {
  const key = createPrivateKey(privatePem);
  const keyid = keyId(createPublicKey(privatePem));
  return (payload) => ({
    payloadType: PAYLOAD_TYPE,
    payload: payload.toString("base64"),
    signatures: [{ keyid, sig: sign(null, signedBytes(payload), key).toString("base64") }],
  });
}

/** Every public key in a PEM text. */
export const publicKeysIn = (pem: string): KeyObject[] =>
  (pem.match(/-----BEGIN PUBLIC KEY-----[^-]+-----END PUBLIC KEY-----/g) ?? []).map((block) => {
    try {
      return createPublicKey(block);
    } catch {
      throw new Problem("invalid", "A public key is damaged. Save it again from `waybill keys`.");
    }
  });

/** The payload, if a trusted key signed it. `keyid` is not authenticated, so it plays no part. */
export function openEnvelope(envelope: Envelope, trusted: KeyObject[]): Buffer | null {
  const payload = Buffer.from(envelope.payload, "base64");
  const bytes = signedBytes(payload);
  const signed = envelope.signatures.some(({ sig }) =>
    trusted.some((key) => verify(null, bytes, key, Buffer.from(sig, "base64"))),
  );
  return signed ? payload : null;
}
