import { Buffer } from "node:buffer";
import { decrypt, encrypt, mac } from "../platform/crypto.ts";
import { mapStrings } from "../platform/loose-json.ts";
import { maskInput, maskSecrets, replaceSecrets } from "../platform/secrets.ts";
import type { Env } from "../platform/worker/env.ts";

/** Keeps secrets out of what a run stores. One in a command is needed to run it, so it is encrypted in its place. */

const ENCRYPTED = /encrypted_([\da-f]{56,})_/g;

/** A key of the run's own, so that no other run can be made to decrypt its secrets. */
const keyOf = (env: Env, runId: string) => mac(env.WAYBILL_SECRET, "run secrets", runId);

/** A caller's input as a run may store it. */
export function withoutSecrets<Input>(env: Env, runId: string, input: Input): Input {
  const conceal = (secret: string) =>
    `encrypted_${Buffer.from(encrypt(keyOf(env, runId), secret), "base64").toString("hex")}_`;
  return mapStrings(maskInput(input), (text, path) =>
    path.includes("command") || path.includes("toolArgs") ? replaceSecrets(text, {}, conceal) : text,
  );
}

/** Puts a run's secrets back, for the moment of their use. */
export function withSecrets<Stored>(env: Env, runId: string, stored: Stored): Stored {
  function reveal(whole: string, hex: string): string {
    try {
      return decrypt(keyOf(env, runId), Buffer.from(hex, "hex").toString("base64"));
    } catch {
      // It was copied from another run.
      return whole;
    }
  }
  return mapStrings(stored, (text) => text.replace(ENCRYPTED, reveal));
}

/** Masks the commands that a runner's result quotes. The pinned configuration goes back to it, and has to stay exact. */
export const maskCommands = <Result>(result: Result): Result =>
  mapStrings(result, (text, path) =>
    /^(command|label|excerpt)$/.test(path.at(-1) ?? "") && !path.includes("pinned") ? maskSecrets(text) : text,
  );
