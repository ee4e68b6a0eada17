import { join } from "node:path";
import { sha256 } from "../platform/crypto.ts";
import { Problem } from "../platform/errors.ts";
import { PROTOCOL } from "../protocol/versions.ts";
import { lightBeacon } from "./beacon.ts";
import { request } from "./client.ts";
import { runningInstance } from "./discover.ts";
import { writeJson, writePrivate } from "./files.ts";
import type { Target } from "./http.ts";
import { type Credentials, credentialsFile, type Instance, notesFolder, trustedKeysFile } from "./instance.ts";

/** What a local instance needs as it starts: its bindings, its tokens, and the note that says it is up. */

/** Settings that a hosted Worker takes as variables, and a local one from the environment. */
const SETTINGS = /^WAYBILL_(JUDGE_|RETENTION_DAYS$|REQUESTS_PER_SECOND$)/;

export const localBindings = ({ secret, adminToken }: Credentials, publicUrl?: string) => ({
  ...Object.fromEntries(Object.entries(process.env).filter(([name]) => SETTINGS.test(name))),
  WAYBILL_SECRET: secret,
  WAYBILL_OWNER_HASH: sha256(adminToken),
  WAYBILL_LOCAL: "true",
  ...(publicUrl && { WAYBILL_PUBLIC_URL: publicUrl }),
});

/** The workspace's public keys, as PEM. */
export async function publicKeys(server: Target, { withEnrolled = false } = {}): Promise<string> {
  const { keys } = await request(server, (api) => api.keys.$get);
  const enrolled = withEnrolled ? (await request(server, (api) => api["enrolled-keys"].$get)).publicKeys : "";
  return keys.map(({ publicKey }) => publicKey).join("") + enrolled;
}

/** Renews the keys that `waybill verify` trusts on this machine, if the server is a local instance. */
export async function saveTrustedKeys(server: Target): Promise<void> {
  const [local, { workspace }] = [await runningInstance(), await request(server, (api) => api.whoami.$get)];
  if (local && workspace === "default") writePrivate(trustedKeysFile(local.data), await publicKeys(server));
}

/** Makes the agent's and the runner's token if they are missing or revoked, and notes that the instance is up. */
export async function provision(
  instance: Omit<Instance, "startedAt">,
  credentials: Credentials,
): Promise<Required<Credentials>> {
  const { url, data } = instance;
  const admin = { url, token: credentials.adminToken };
  writeJson(credentialsFile(data), credentials);
  const { grants } = await request(admin, (api) => api.grants.$get);
  for (const kind of ["agent", "runner"] as const) {
    const token = credentials[`${kind}Token`];
    const refused = (error: unknown) =>
      (error instanceof Problem && error.code === "unauthenticated") || Promise.reject(error);
    if (token && !(await request({ url, token }, (api) => api.whoami.$get).then(() => false, refused))) continue;
    let name = `local-${kind}`;
    for (let n = 2; grants.some((grant) => grant.name === name); n++) name = `local-${kind}-${n}`;
    credentials[`${kind}Token`] = (await request(admin, (api) => api.grants.$post, { json: { name, kind } })).token;
    writeJson(credentialsFile(data), credentials);
  }
  writePrivate(trustedKeysFile(data), await publicKeys(admin));
  writeJson(join(notesFolder(), `${sha256(data).slice(0, 16)}.json`), {
    ...instance,
    protocol: PROTOCOL,
    startedAt: Date.now(),
  });
  await lightBeacon(data);
  return credentials as Required<Credentials>;
}
