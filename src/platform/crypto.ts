import { Buffer } from "node:buffer";
import { createCipheriv, createDecipheriv, createHash, createHmac, randomBytes, timingSafeEqual } from "node:crypto";

export const sha256 = (data: string | Uint8Array) => createHash("sha256").update(data).digest("hex");

export const newId = (prefix: string) => `${prefix}_${randomBytes(8).toString("hex")}`;

export const newSecret = () => randomBytes(32).toString("base64url");

/** An HMAC of `parts`. The first part names the purpose, so that a digest for one use is worthless in another. */
export const mac = (secret: string, ...parts: string[]) =>
  createHmac("sha256", secret).update(JSON.stringify(parts)).digest("hex");

export function sameSecret(a: string, b: string): boolean {
  const [left, right] = [Buffer.from(a), Buffer.from(b)];
  return left.length === right.length && timingSafeEqual(left, right);
}

/** Signs `value` for a client to send back. `unstamp` accepts it only under the same `scope`. */
export function signValue(secret: string, scope: string[], value: string): string {
  return `${Buffer.from(value).toString("base64url")}.${mac(secret, ...scope, value).slice(0, 32)}`;
}

export function verifyValue(secret: string, scope: string[], stamped: string): string | null {
  const value = Buffer.from(stamped.split(".")[0] ?? "", "base64url").toString();
  return sameSecret(signValue(secret, scope, value), stamped) ? value : null;
}

const cipherKey = (secret: string) => Buffer.from(mac(secret, "encryption"), "hex");

export function encrypt(secret: string, plain: string): string {
  const nonce = randomBytes(12);
  const cipher = createCipheriv("aes-256-gcm", cipherKey(secret), nonce);
  const body = Buffer.concat([cipher.update(Buffer.from(plain)), cipher.final()]);
  return Buffer.concat([nonce, cipher.getAuthTag(), body]).toString("base64");
}

export function decrypt(secret: string, encrypted: string): string {
  const bytes = Buffer.from(encrypted, "base64");
  const decipher = createDecipheriv("aes-256-gcm", cipherKey(secret), bytes.subarray(0, 12));
  decipher.setAuthTag(bytes.subarray(12, 28));
  return Buffer.concat([decipher.update(bytes.subarray(28)), decipher.final()]).toString();
}
