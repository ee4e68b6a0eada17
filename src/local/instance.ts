import { existsSync, mkdirSync, readdirSync, realpathSync } from "node:fs";
import { join } from "node:path";
import { newSecret } from "../platform/crypto.ts";
import { readJson, readOrCreateJson, writePrivate } from "./files.ts";
import { stateHome } from "./home.ts";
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

export const credentialsFile = (data: string) => join(data, "credentials.json");
export const notesFolder = () => join(stateHome(), "instances");

export const defaultData = () => join(stateHome(), "data");
export const trustedKeysFile = (data: string) => join(data, "public-keys.pem");

const newAdminToken = () => `wb_admin_${newSecret()}`;

/** Opens a data folder. An owner's token that was taken out of it is made anew, and is saved as the instance starts. */
export function openData(path: string): { data: string; credentials: Credentials } {
  mkdirSync(path, { recursive: true, mode: 0o700 });
  const data = realpathSync(path);
  // Should the folder be inside a repository, its tokens must not become part of a delivered tree.
  if (!existsSync(join(data, ".gitignore"))) writePrivate(join(data, ".gitignore"), "*\n");
  const stored = readOrCreateJson<Omit<Credentials, "adminToken">>(credentialsFile(data), () => ({
    secret: newSecret(),
    adminToken: newAdminToken(),
  }));
  return { data, credentials: { adminToken: newAdminToken(), ...stored } };
}

export const readCredentials = (data: string) => readJson<Required<Credentials>>(credentialsFile(data));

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

export const isDefaultData = (data: string) => existsSync(defaultData()) && realpathSync(defaultData()) === data;
