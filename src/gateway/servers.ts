import { and, eq } from "drizzle-orm";
import { z } from "zod";
import { type Actor, commitWithAudit } from "../auth/audit.ts";
import { OWN_SERVER } from "../platform/caller.ts";
import { decrypt, encrypt } from "../platform/crypto.ts";
import { Problem } from "../platform/errors.ts";
import { line, slug } from "../platform/limits.ts";
import { cacheOf } from "../platform/worker/cache.ts";
import type { Scope } from "../platform/worker/database.ts";
import { checkDestination } from "../platform/worker/destinations.ts";
import type { Env } from "../platform/worker/env.ts";
import { DEFAULT_POLICY } from "../policy/store.ts";
import type { UpstreamTool } from "./classify.ts";
import { servers } from "./tables.ts";

const MOST_TOOLS = 2000;

export interface Upstream {
  name: string;
  url: string;
  headers: Record<string, string>;
  timeoutMs: number;
  tools: Map<string, UpstreamTool>;
}

const named = (workspace: string, name: string) => and(eq(servers.workspace, workspace), eq(servers.name, name));

export async function findUpstream(env: Env, scope: Scope, name: string): Promise<Upstream> {
  const upstream = await cacheOf(scope).get(`server ${name}`, async () => {
    const row = await scope.db.select().from(servers).where(named(scope.workspace, name)).get();
    if (!row) return undefined;
    const access: Pick<Upstream, "url" | "headers"> = JSON.parse(decrypt(env.WAYBILL_SECRET, row.encryptedAccess));
    return { name, ...access, timeoutMs: row.timeoutMs, tools: new Map(row.tools.map((tool) => [tool.name, tool])) };
  });
  if (!upstream)
    throw new Problem(
      "not_found",
      `There is no server named ${name}. A person can add it with \`waybill server add\`.`,
    );
  return upstream;
}

export async function listServers({ db, workspace }: Scope) {
  const rows = await db.select().from(servers).where(eq(servers.workspace, workspace)).orderBy(servers.name);
  return rows.map(({ name, origin, timeoutMs, tools, createdAt }) => ({
    name,
    origin,
    timeoutMs,
    toolCount: tools.length,
    createdAt,
  }));
}

export const NewServer = z.object({
  name: slug.refine((name) => ![OWN_SERVER, DEFAULT_POLICY].includes(name), "is reserved"),
  url: line,
  headers: z
    .record(
      z.string().regex(/^[\w-]+$/),
      z
        .string()
        .max(8000)
        .regex(/^[ -~]*$/, "must be plain ASCII on one line"),
    )
    .default({}),
  /** The idle timeout. The default is just under the minute that most clients wait, so that they get the reason. */
  timeoutSeconds: z.number().min(0.1).max(3600).default(55),
});

/** Adds an upstream server. Adding the same name again replaces its address, credentials and timeout. */
export async function addServer(
  env: Env,
  actor: Actor,
  { name, url, headers, timeoutSeconds }: z.infer<typeof NewServer>,
) {
  checkDestination(env, url);
  const { origin } = new URL(url);
  const encryptedAccess = encrypt(env.WAYBILL_SECRET, JSON.stringify({ url, headers }));
  const set = { origin, encryptedAccess, timeoutMs: Math.round(timeoutSeconds * 1000), updatedAt: Date.now() };
  const upsert = actor.db
    .insert(servers)
    .values({ ...set, workspace: actor.workspace, name, tools: [], createdAt: Date.now() })
    .onConflictDoUpdate({ target: [servers.workspace, servers.name], set });
  await commitWithAudit(actor, "server.add", `${name} (${origin})`, upsert);
}

export async function removeServer(env: Env, actor: Actor, name: string): Promise<void> {
  await findUpstream(env, actor, name);
  await commitWithAudit(actor, "server.remove", name, actor.db.delete(servers).where(named(actor.workspace, name)));
}

/** Stores the tools of a listing, if any is new or changed. A `whole` listing replaces all the stored tools. */
export async function rememberTools(
  scope: Scope,
  upstream: Upstream,
  seen: UpstreamTool[],
  { whole = false } = {},
): Promise<void> {
  if (!whole && seen.every((tool) => JSON.stringify(upstream.tools.get(tool.name)) === JSON.stringify(tool))) return;
  if (whole) upstream.tools.clear();
  for (const tool of seen) if (upstream.tools.size < MOST_TOOLS) upstream.tools.set(tool.name, tool);
  await scope.db
    .update(servers)
    .set({ tools: [...upstream.tools.values()] })
    .where(named(scope.workspace, upstream.name));
  cacheOf(scope).clear();
}
