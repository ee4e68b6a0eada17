import { and, desc, eq, gte, lt, sql } from "drizzle-orm";
import { type Actor, commitWithAudit } from "../auth/audit.ts";
import { BUILTIN, type Caller, OWN_SERVER } from "../platform/caller.ts";
import { Problem } from "../platform/errors.ts";
import { cacheOf } from "../platform/worker/cache.ts";
import type { Scope } from "../platform/worker/database.ts";
import type { Policy } from "../protocol/policy/model.ts";
import { parsePolicy } from "../protocol/policy/parse.ts";
import { forgetAllowances } from "./approvals.ts";
import { policies } from "./tables.ts";

export const DEFAULT_POLICY = "default";

/** The built-in text of a policy (version 0), which is in force until one is applied under that name. */
const builtIn = (name: string) =>
  name === DEFAULT_POLICY
    ? `version: "1"
default: allow
classes:
  Execute:
    limits:
      - { counter: execute_rate, window: minute, max: 10, scope: grant }
`
    : `version: "1"\ndefault: ${name === BUILTIN ? "allow" : "deny"}\n`;

/** The policy of a server that is being watched. */
export const OBSERVING =
  '# Observing: every call passes, and is logged.\nversion: "1"\ndefault: allow\nwhen_down: allow\n';

const READ_ONLY = 'version: "1"\ndefault: deny\nclasses: { Read: {} }\n';

/** Fixed policies for people on our own tools, so that no applied policy can lock people out. */
const BY_KIND: Partial<Record<Caller["kind"], string>> = {
  admin: 'version: "1"\ndefault: allow\n',
  approver: READ_ONLY,
  viewer: READ_ONLY,
};

export interface PolicyVersion {
  name: string;
  version: number;
  source: string;
}

const named = (workspace: string, name: string) => and(eq(policies.workspace, workspace), eq(policies.name, name));

export async function readPolicy(
  { db, workspace }: Scope,
  name: string,
): Promise<{ inForce: PolicyVersion; draft: PolicyVersion | null }> {
  const newestInForce = sql`coalesce((SELECT max(version) FROM policies WHERE ${named(workspace, name)} AND NOT draft), 0)`;
  const rows = await db
    .select()
    .from(policies)
    .where(and(named(workspace, name), gte(policies.version, newestInForce)))
    .orderBy(desc(policies.version));
  return {
    inForce: rows.find(({ draft }) => !draft) ?? { name, version: 0, source: builtIn(name) },
    draft: rows.find(({ draft }) => draft) ?? null,
  };
}

export interface LoadedPolicy {
  /** name@version, as the log has it. */
  label: string;
  policy: Policy;
}

const parsed = new Map<string, Policy>();

function load({ name, version, source }: PolicyVersion): LoadedPolicy {
  if (parsed.size > 50) parsed.clear();
  const policy = parsed.get(source) ?? parsePolicy(source);
  parsed.set(source, policy);
  return { label: `${name}@${version}`, policy };
}

/** The policy for a grant with no binding: `default` for our own tools, and for an upstream the one of its name. */
export const policyNameFor = (server: string) => (server === OWN_SERVER ? DEFAULT_POLICY : server);

export async function policyOf(
  scope: Scope,
  caller: Caller,
  server: string,
): Promise<{ inForce: LoadedPolicy; draft: LoadedPolicy | null }> {
  const source = server === OWN_SERVER ? BY_KIND[caller.kind] : undefined;
  if (source) return { inForce: load({ name: caller.kind, version: 0, source }), draft: null };
  const name = (Object.hasOwn(caller.policies, server) && caller.policies[server]) || policyNameFor(server);
  return cacheOf(scope).get(`policy ${name}`, async () => {
    const { inForce, draft } = await readPolicy(scope, name);
    return { inForce: load(inForce), draft: draft && load(draft) };
  });
}

export const VERSIONS_PER_PAGE = 100;

export const historyOf = ({ db, workspace }: Scope, name: string, before = Number.MAX_SAFE_INTEGER) =>
  db
    .select({
      version: policies.version,
      draft: policies.draft,
      author: policies.author,
      createdAt: policies.createdAt,
    })
    .from(policies)
    .where(and(named(workspace, name), lt(policies.version, before)))
    .orderBy(desc(policies.version))
    .limit(VERSIONS_PER_PAGE);

export async function versionOf({ db, workspace }: Scope, name: string, version: number) {
  if (version === 0) return { name, version, source: builtIn(name), draft: false, author: null, createdAt: null };
  const row = await db
    .select()
    .from(policies)
    .where(and(named(workspace, name), eq(policies.version, version)))
    .get();
  if (!row) throw new Problem("not_found", `${name} has no version ${version}. See \`waybill policy history\`.`);
  return row;
}

export async function policyNames({ db, workspace }: Scope): Promise<string[]> {
  const rows = await db.selectDistinct({ name: policies.name }).from(policies).where(eq(policies.workspace, workspace));
  return [...new Set([DEFAULT_POLICY, ...rows.map(({ name }) => name)])];
}

interface Application {
  draft?: boolean;
  action?: string;
  /** The newest version that its author had seen. Any newer one has it refused. */
  basedOn?: number;
}

/** Stores a policy as a new version, and returns its number. An invalid one throws before anything is stored. */
export async function applyPolicy(actor: Actor, name: string, source: string, how: Application): Promise<number> {
  const { db, workspace, caller } = actor;
  const { draft = false, action = draft ? "policy.shadow" : "policy.apply", basedOn } = how;
  parsePolicy(source);
  const newest = await versionOf(actor, name, (await historyOf(actor, name))[0]?.version ?? 0);
  if (basedOn !== undefined && basedOn !== newest.version) {
    // A double click.
    if (newest.source === source && newest.draft === draft) return newest.version;
    const message = `${newest.author} has made version ${newest.version} since you opened this, so nothing was applied.`;
    throw new Problem("conflict", message);
  }
  const version = newest.version + 1;
  const insert = db
    .insert(policies)
    .values({ workspace, name, version, draft, source, author: caller.name, createdAt: Date.now() });
  return commitWithAudit(actor, action, `${name}@${version}`, insert, ...(draft ? [] : [forgetAllowances(actor)])).then(
    () => version,
    // Somebody else took that number first.
    (error) =>
      String(error).includes("policies.version") ? applyPolicy(actor, name, source, how) : Promise.reject(error),
  );
}

/** Puts an earlier version in force again, as a new version. By default, the one before that in force. */
export async function rollBack(
  actor: Actor,
  name: string,
  { to, basedOn }: { to?: number; basedOn?: number },
): Promise<{ version: number; restored: number }> {
  const applied = (await historyOf(actor, name)).filter(({ draft }) => !draft);
  if (applied.length === 0 && to === undefined)
    throw new Problem("conflict", `Nothing has been applied as ${name}, so there is nothing to roll back.`);
  const restored = to ?? applied[1]?.version ?? 0;
  const { source } = await versionOf(actor, name, restored);
  return { version: await applyPolicy(actor, name, source, { action: "policy.rollback", basedOn }), restored };
}
