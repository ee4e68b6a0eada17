import { and, eq, isNull, type SQL } from "drizzle-orm";
import { z } from "zod";
import { type Caller, TOKEN_KINDS } from "../platform/caller.ts";
import { newId, newSecret, sameSecret, sha256 } from "../platform/crypto.ts";
import { Problem } from "../platform/errors.ts";
import { list, slug } from "../platform/limits.ts";
import { Cache } from "../platform/worker/cache.ts";
import { type Database, globalDatabase, type Scope } from "../platform/worker/database.ts";
import type { Env } from "../platform/worker/env.ts";
import { type Actor, commitWithAudit } from "./audit.ts";
import { grants, workspaces } from "./tables.ts";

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

const findLive = (db: Database, match: SQL): Promise<Caller | undefined> =>
  db
    .select(callerColumns)
    .from(grants)
    .where(and(match, isNull(grants.revokedAt)))
    .get();

export const callerById = (env: Env, id: string) =>
  callers.get(`grant ${id}`, () => findLive(globalDatabase(env), eq(grants.id, id)));

export function callerByToken(env: Env, token: string): Promise<Caller | undefined> {
  const tokenHash = sha256(token);
  return callers.get(`token ${tokenHash}`, async () => {
    const db = globalDatabase(env);
    const find = () => findLive(db, eq(grants.tokenHash, tokenHash));
    const found = await find();
    if (found || !sameSecret(tokenHash, env.WAYBILL_OWNER_HASH)) return found;
    await enrolOwner(db, tokenHash);
    return find();
  });
}

/** Stores the owner's token, from a Worker secret, on first use: makes the first workspace or replaces a lost token. */
async function enrolOwner(db: Database, tokenHash: string) {
  const createdAt = Date.now();
  await db.batch([
    db.insert(workspaces).values({ name: FIRST.workspace, createdAt }).onConflictDoNothing(),
    db
      .insert(grants)
      .values({ ...FIRST, id: newId("grant"), kind: "admin", tokenHash, createdAt })
      .onConflictDoUpdate({ target: [grants.workspace, grants.name], set: { tokenHash } }),
  ]);
}

export const isOwner = (caller: Caller) => caller.workspace === FIRST.workspace && caller.name === FIRST.name;

export const NewGrant = z.object({
  name: slug,
  kind: z.enum(TOKEN_KINDS).default("agent"),
  checkouts: list(slug, 50).nullable().default(null),
  servers: list(slug, 50).nullable().default(null),
  policies: z.record(slug, slug).default({}),
});

const named = (workspace: string, name: string) => and(eq(grants.workspace, workspace), eq(grants.name, name));

/** Creates a grant and returns it with its token. Only the hash is stored, so the token is never shown again. */
export async function createGrant(actor: Actor, wanted: z.output<typeof NewGrant>) {
  const { db, workspace } = actor;
  if (await db.$count(grants, named(workspace, wanted.name))) {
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
    .select({ ...callerColumns, createdAt: grants.createdAt, revokedAt: grants.revokedAt })
    .from(grants)
    .where(eq(grants.workspace, workspace))
    .orderBy(grants.name);

export async function liveGrant({ db, workspace }: Scope, name: string): Promise<Caller> {
  const grant = await findLive(db, named(workspace, name) as SQL);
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
    actor.db.update(grants).set({ policies }).where(eq(grants.id, grant.id)),
  );
  callers.clear();
  return { ...grant, policies };
}

export async function revokeGrant(actor: Actor, name: string): Promise<Caller> {
  const { db } = actor;
  const grant = await liveGrant(actor, name);
  if (isOwner(grant)) {
    throw new Problem("forbidden", "The owner's token is replaced by setting WAYBILL_OWNER_HASH, not revoked.");
  }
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
