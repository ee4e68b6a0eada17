import { and, eq, inArray, isNull, ne, type SQL } from "drizzle-orm";
import { z } from "zod";
import { type Caller, endOf, TOKEN_KINDS } from "../platform/caller.ts";
import { newId, newSecret, sameSecret, sha256 } from "../platform/crypto.ts";
import { Problem } from "../platform/errors.ts";
import { list, slug, time } from "../platform/limits.ts";
import { maskSecrets } from "../platform/secrets.ts";
import { Cache } from "../platform/worker/cache.ts";
import { type Database, globalDatabase, type Scope } from "../platform/worker/database.ts";
import type { Env } from "../platform/worker/env.ts";
import { logFault } from "../platform/worker/faults.ts";
import { type Actor, commitWithAudit } from "./audit.ts";
import { browserSessions, grants, signInLinks, workspaces } from "./tables.ts";

const FIRST = { workspace: "default", name: "owner" };

const callerColumns = {
  id: grants.id,
  name: grants.name,
  workspace: grants.workspace,
  kind: grants.kind,
  checkouts: grants.checkouts,
  servers: grants.servers,
  policies: grants.policies,
  expiresAt: grants.expiresAt,
};

/** Caches callers by token and by id. Not per workspace, since they are looked up before the workspace is known. */
const callers = new Cache();

const findUnrevoked = (db: Database, match: SQL | undefined): Promise<Caller | undefined> =>
  db
    .select(callerColumns)
    .from(grants)
    .where(and(match, isNull(grants.revokedAt)))
    .get();

const unlessExpired = (caller: Caller | undefined) => (caller && !endOf(caller) ? caller : undefined);

export const callerById = (env: Env, id: string) =>
  callers.get(`grant ${id}`, () => findUnrevoked(globalDatabase(env), eq(grants.id, id))).then(unlessExpired);

export async function callerByToken(env: Env, token: string): Promise<Caller | undefined> {
  const tokenHash = sha256(token);
  const caller = await callers.get(`token ${tokenHash}`, async () => {
    const db = globalDatabase(env);
    const find = () => findUnrevoked(db, eq(grants.tokenHash, tokenHash));
    const found = await find();
    if (found || !sameSecret(tokenHash, env.WAYBILL_OWNER_HASH)) return found;
    await enrolOwner(db, tokenHash);
    return find();
  });
  return unlessExpired(caller);
}

const USE_NOTED_MS = 60_000;
const useNotedAt = new Map<string, number>();

/** Records that a grant was used, at most once a minute in an isolate. A failure to do so refuses nobody. */
export async function noteUse(env: Env, { id }: Caller): Promise<void> {
  const now = Date.now();
  if (now - (useNotedAt.get(id) ?? 0) < USE_NOTED_MS) return;
  useNotedAt.set(id, now);
  await globalDatabase(env)
    .update(grants)
    .set({ lastUsedAt: now })
    .where(eq(grants.id, id))
    .catch((error) => logFault("a token's use could not be recorded", error));
}

/** Statements that end what a grant's old token opened in browsers. */
export function signOutEverywhere(db: Database, match: SQL | undefined) {
  const ids = db.select({ id: grants.id }).from(grants).where(match);
  return [browserSessions, signInLinks].map((table) => db.delete(table).where(inArray(table.grantId, ids)));
}

/** Stores the owner's token, from a Worker secret, on first use: makes the first workspace or replaces a lost token. */
async function enrolOwner(db: Database, tokenHash: string) {
  const createdAt = Date.now();
  await db.batch([
    db.insert(workspaces).values({ name: FIRST.workspace, createdAt }).onConflictDoNothing(),
    ...signOutEverywhere(db, and(named(FIRST.workspace, FIRST.name), ne(grants.tokenHash, tokenHash))),
    db
      .insert(grants)
      .values({ ...FIRST, id: newId("grant"), kind: "admin", tokenHash, createdAt })
      .onConflictDoUpdate({ target: [grants.workspace, grants.name], set: { tokenHash } }),
  ]);
}

const HOW_TO_REPLACE_OWNER =
  "The owner's token is replaced where the server runs. Stop it, take adminToken out of credentials.json in its data " +
  "folder, and start it. On Cloudflare, run `npm run deploy -- --new-owner-token`.";

export const isOwner = (caller: Caller) => caller.workspace === FIRST.workspace && caller.name === FIRST.name;

const expiry = time.refine((at) => at > Date.now(), "must be in the future");

export const NewGrant = z.object({
  name: slug.refine((name) => maskSecrets(name) === name, "looks like a token. Give a name for the new one"),
  kind: z.enum(TOKEN_KINDS).default("agent"),
  checkouts: list(slug, 50).nullable().default(null),
  servers: list(slug, 50).nullable().default(null),
  policies: z.record(slug, slug).default({}),
  expiresAt: expiry.nullable().default(null),
});

export const Rotation = z.object({ expiresAt: expiry.optional() });

/** Begins the name of a grant that an OAuth client holds. */
export const OAUTH_PREFIX = "oauth_";

const named = (workspace: string, name: string) => and(eq(grants.workspace, workspace), eq(grants.name, name));

export const isNameTaken = async ({ db, workspace }: Scope, name: string) =>
  (await db.$count(grants, named(workspace, name))) > 0;

/** Creates a grant and returns it with its token. Only the hash is stored, so the token is never shown again. */
export async function createGrant(actor: Actor, wanted: z.output<typeof NewGrant>) {
  const { db, workspace } = actor;
  if (await isNameTaken(actor, wanted.name)) {
    throw new Problem("conflict", `A grant named ${wanted.name} exists or once did. Choose another name.`);
  }
  const token = `wb_${wanted.kind}_${newSecret()}`;
  const grant = { ...wanted, id: newId("grant"), workspace, createdAt: Date.now() };
  const insert = db.insert(grants).values({ ...grant, tokenHash: sha256(token) });
  await commitWithAudit(actor, "grant.create", `${wanted.name} (${wanted.kind})`, insert);
  return { ...grant, token };
}

export const listGrants = ({ db, workspace }: Scope) =>
  db
    .select({
      ...callerColumns,
      createdAt: grants.createdAt,
      revokedAt: grants.revokedAt,
      lastUsedAt: grants.lastUsedAt,
    })
    .from(grants)
    .where(eq(grants.workspace, workspace))
    .orderBy(grants.name);

/** The grant of that name, unless it is revoked. */
export async function liveGrant({ db, workspace }: Scope, name: string): Promise<Caller> {
  const grant = await findUnrevoked(db, named(workspace, name));
  if (!grant) throw new Problem("not_found", `No live grant is named ${name}. See \`waybill grant list\`.`);
  return grant;
}

/**
 * Binds a grant to a policy for each given server, and keeps its other bindings. A policy name under which nothing has
 * been applied denies everything.
 */
export async function bindGrant(actor: Actor, name: string, given: Caller["policies"]): Promise<Caller> {
  const grant = await liveGrant(actor, name);
  const policies = { ...grant.policies, ...given };
  await commitWithAudit(
    actor,
    "grant.bind",
    `${name} ${JSON.stringify(given)}`,
    actor.db.update(grants).set({ policies, updatedAt: Date.now() }).where(eq(grants.id, grant.id)),
  );
  callers.clear();
  return { ...grant, policies };
}

/** Gives a grant a new token, and ends the old one. Its name, policies and enrolled keys stay. */
export async function rotateGrant(actor: Actor, name: string, wanted: z.output<typeof Rotation>) {
  const { db } = actor;
  const grant = { ...(await liveGrant(actor, name)), ...wanted };
  if (isOwner(grant)) throw new Problem("forbidden", HOW_TO_REPLACE_OWNER);
  if (name.startsWith(OAUTH_PREFIX))
    throw new Problem("invalid", "An OAuth client renews its own tokens. Revoke the grant, and connect again.");
  if (endOf(grant)) throw new Problem("invalid", `${name} has expired. Give it a new time with --expires.`);
  const token = `wb_${grant.kind}_${newSecret()}`;
  const own = eq(grants.id, grant.id);
  const rotate = db
    .update(grants)
    .set({ tokenHash: sha256(token), expiresAt: grant.expiresAt, updatedAt: Date.now() })
    .where(own);
  await commitWithAudit(actor, "grant.rotate", name, rotate, ...signOutEverywhere(db, own));
  callers.clear();
  return { ...grant, token };
}

/** Makes this isolate see changed grants at once. */
export const forgetCallers = () => callers.clear();

export async function revokeGrant(actor: Actor, name: string): Promise<Caller> {
  const { db } = actor;
  const grant = await liveGrant(actor, name);
  if (isOwner(grant)) throw new Problem("forbidden", HOW_TO_REPLACE_OWNER);
  const revoke = db.update(grants).set({ revokedAt: Date.now() }).where(eq(grants.id, grant.id));
  await commitWithAudit(actor, "grant.revoke", name, revoke);
  callers.clear();
  return grant;
}

export const listWorkspaces = (env: Env) => globalDatabase(env).select().from(workspaces).orderBy(workspaces.name);

/** Makes a workspace, and gives its first admin token. */
export async function createWorkspace(actor: Actor, name: string) {
  const { db } = actor;
  if (await db.$count(workspaces, eq(workspaces.name, name)))
    throw new Problem("conflict", `Workspace ${name} exists.`);
  const [token, createdAt] = [`wb_admin_${newSecret()}`, Date.now()];
  const admin = {
    id: newId("grant"),
    workspace: name,
    name: "admin",
    kind: "admin" as const,
    tokenHash: sha256(token),
    createdAt,
  };
  await commitWithAudit(
    actor,
    "workspace.create",
    name,
    db.insert(workspaces).values({ name, createdAt }),
    db.insert(grants).values(admin),
  );
  return { name, token };
}
