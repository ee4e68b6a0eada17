import { existsSync, mkdirSync, readdirSync, realpathSync } from "node:fs";
import { join } from "node:path";
import { newSecret, sha256 } from "../platform/crypto.ts";
import { Problem } from "../platform/errors.ts";
import { PROTOCOL } from "../protocol/versions.ts";
import { lightBeacon } from "./beacon.ts";
import { request } from "./client.ts";
import { readJson, readOrCreateJson, stateHome, writeJson, writePrivate } from "./files.ts";
import type { Target } from "./http.ts";

/** A local instance: its data folder, the credentials kept there, and the file by which other commands find it. */

export interface Credentials {
  secret: string;
  adminToken: string;
  agentToken?: string;
  runnerToken?: string;
}

export interface Instance {
  url: string;
  data: string;
  repo: string | null;
  startedAt: number;
  /** Absent for release 0.1.0. */
  protocol?: number;
  /** Whether `waybill check` started it, so that it belongs to no terminal. */
  background?: boolean;
}

const credentialsFile = (data: string) => join(data, "credentials.json");
const notesFolder = () => join(stateHome(), "instances");

export const defaultData = () => join(stateHome(), "data");
export const trustedKeysFile = (data: string) => join(data, "public-keys.pem");

export function openData(path: string): { data: string; credentials: Credentials } {
  mkdirSync(path, { recursive: true, mode: 0o700 });
  const data = realpathSync(path);
  // Should the folder be inside a repository, its tokens must not become part of a delivered tree.
  if (!existsSync(join(data, ".gitignore"))) writePrivate(join(data, ".gitignore"), "*\n");
  const credentials = readOrCreateJson(credentialsFile(data), () => ({
    secret: newSecret(),
    adminToken: `wb_admin_${newSecret()}`,
  }));
  return { data, credentials };
}

export const readCredentials = (data: string) => readJson<Required<Credentials>>(credentialsFile(data));

/** Settings that a hosted Worker takes as variables, and a local one from the environment. */
const SETTINGS = /^WAYBILL_(JUDGE_|RETENTION_DAYS$|REQUESTS_PER_SECOND$)/;

export const localBindings = ({ secret, adminToken }: Credentials) => ({
  ...Object.fromEntries(Object.entries(process.env).filter(([name]) => SETTINGS.test(name))),
  WAYBILL_SECRET: secret,
  WAYBILL_OWNER_HASH: sha256(adminToken),
  WAYBILL_LOCAL: "true",
});

/** The workspace's public keys, as PEM. */
export async function publicKeys(server: Target, { withEnrolled = false } = {}): Promise<string> {
  const { keys } = await request(server, (api) => api.keys.$get);
  const enrolled = withEnrolled ? (await request(server, (api) => api["enrolled-keys"].$get)).publicKeys : "";
  return keys.map(({ publicKey }) => publicKey).join("") + enrolled;
}

/** Makes the agent's and the runner's token if they are missing or revoked, and notes that the instance is up. */
export async function provision(
  instance: Omit<Instance, "startedAt">,
  credentials: Credentials,
): Promise<Required<Credentials>> {
  const { url, data } = instance;
  const admin = { url, token: credentials.adminToken };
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

/** Every instance that has run on this account and still has its data, newest first. */
export function knownInstances(): Instance[] {
  const files = existsSync(notesFolder()) ? readdirSync(notesFolder()).filter((name) => name.endsWith(".json")) : [];
  return files
    .map((name) => readJson<Instance>(join(notesFolder(), name)) as Instance)
    .filter(({ data }) => existsSync(credentialsFile(data)))
    .sort((a, b) => b.startedAt - a.startedAt);
}

/** The current URL of a runner's server, since a local instance may have restarted on another port. */
export const currentUrl = ({ url, token }: Target) =>
  knownInstances().find(({ data }) => readCredentials(data)?.runnerToken === token)?.url ?? url;
