import { and, eq } from "drizzle-orm";
import { z } from "zod";
import { type Actor, commitWithAudit } from "../auth/audit.ts";
import { BUILTIN, OWN_SERVER } from "../platform/caller.ts";
import { decrypt, encrypt } from "../platform/crypto.ts";
import { Problem, parse } from "../platform/errors.ts";
import { line, slug } from "../platform/limits.ts";
import { cacheOf } from "../platform/worker/cache.ts";
import type { Scope } from "../platform/worker/database.ts";
import { checkDestination } from "../platform/worker/destinations.ts";
import type { Env } from "../platform/worker/env.ts";
import { forgetApprovalsOn } from "../policy/approvals.ts";
import { DEFAULT_POLICY } from "../policy/store.ts";
import { STDIO } from "../protocol/gateway.ts";
import type { UpstreamTool } from "./classify.ts";
import { servers } from "./tables.ts";

const MOST_TOOLS = 2000;
/** How many servers there may be before agents can no longer add stdio servers by using them. */
const MOST_SERVERS = 200;

export interface Tokens {
  access: string;
  refresh?: string;
  /** When to refresh them, which is a little before they expire. */
  refreshAt?: number;
}

export interface Upstream {
  name: string;
  /** Or "stdio". */
  url: string;
  /** Undefined for a server that takes no sign-in, and null while one is needed. */
  tokens?: Tokens | null;
  headers: Record<string, string>;
  timeoutMs: number;
  tools: Map<string, UpstreamTool>;
}

export const serverNamed = (workspace: string, name: string) =>
  and(eq(servers.workspace, workspace), eq(servers.name, name));

export const lookUpServer = (env: Env, scope: Scope, name: string): Promise<Upstream | undefined> =>
  cacheOf(scope).get(`server ${name}`, async () => {
    const row = await scope.db.select().from(servers).where(serverNamed(scope.workspace, name)).get();
    if (!row) return undefined;
    const opened = (encrypted: string) => JSON.parse(decrypt(env.WAYBILL_SECRET, encrypted));
    const access: Pick<Upstream, "url" | "headers"> = opened(row.encryptedAccess);
    const tokens = row.encryptedOAuth ? opened(row.encryptedOAuth).tokens : undefined;
    return {
      name,
      ...access,
      tokens,
      timeoutMs: row.timeoutMs,
      tools: new Map(row.tools.map((tool) => [tool.name, tool])),
    };
  });

export async function findUpstream(env: Env, scope: Scope, name: string): Promise<Upstream> {
  const upstream = await lookUpServer(env, scope, name);
  if (upstream) return upstream;
  throw new Problem("not_found", `There is no server named ${name}. A person can add it with \`waybill server add\`.`);
}

export async function listServers({ db, workspace }: Scope) {
  const rows = await db.select().from(servers).where(eq(servers.workspace, workspace)).orderBy(servers.name);
  return rows.map(({ name, origin, timeoutMs, tools, createdAt, encryptedOAuth, signedInAt }) => ({
    name,
    origin,
    timeoutMs,
    toolCount: tools.length,
    needsSignIn: !!encryptedOAuth && !signedInAt,
    createdAt,
  }));
}

const ServerName = slug.refine((name) => ![OWN_SERVER, BUILTIN, DEFAULT_POLICY].includes(name), "is reserved");

export const NewServer = z.object({
  name: ServerName,
  /** Or "stdio". */
  url: line,
  /** Lets calls pass while no policy is applied to it. */
  observe: z.boolean().default(false),
  /** An OAuth client that was registered by hand, for a server that registers none by itself. */
  client: z.object({ id: line, secret: line.optional() }).optional(),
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
export async function addServer(env: Env, actor: Actor, wanted: z.infer<typeof NewServer>): Promise<void> {
  const { name, url, headers, timeoutSeconds } = wanted;
  if (url !== STDIO) checkDestination(env, url);
  const origin = url === STDIO ? url : new URL(url).origin;
  const encryptedAccess = encrypt(env.WAYBILL_SECRET, JSON.stringify({ url, headers }));
  const timeoutMs = Math.round(timeoutSeconds * 1000);
  const set = { origin, encryptedAccess, timeoutMs, encryptedOAuth: null, signedInAt: null, updatedAt: Date.now() };
  const upsert = actor.db
    .insert(servers)
    .values({ ...set, workspace: actor.workspace, name, tools: [], createdAt: Date.now() })
    .onConflictDoUpdate({ target: [servers.workspace, servers.name], set });
  const isSame = (await lookUpServer(env, actor, name))?.url === url;
  await commitWithAudit(
    actor,
    "server.add",
    `${name} (${origin})`,
    upsert,
    ...(isSame ? [] : [forgetApprovalsOn(actor, name)]),
  );
}

/** A stdio server, which is added by its first use. That allows nothing: its policy denies until one is applied. */
export async function stdioServer(env: Env, actor: Actor, name: string): Promise<Upstream> {
  if (!(await lookUpServer(env, actor, name))) {
    const wanted = parse(NewServer, { name, url: STDIO }, "server");
    if ((await actor.db.$count(servers, eq(servers.workspace, actor.workspace))) >= MOST_SERVERS)
      throw new Problem(
        "forbidden",
        `There are ${MOST_SERVERS} servers. An admin can add ${name} with \`waybill server add\`.`,
      );
    await addServer(env, actor, wanted);
  }
  const upstream = await findUpstream(env, actor, name);
  if (upstream.url === STDIO) return upstream;
  throw new Problem("conflict", `${name} is the name of an HTTP server. Give the stdio server another name.`);
}

export async function removeServer(env: Env, actor: Actor, name: string): Promise<void> {
  await findUpstream(env, actor, name);
  const removal = actor.db.delete(servers).where(serverNamed(actor.workspace, name));
  await commitWithAudit(actor, "server.remove", name, removal, forgetApprovalsOn(actor, name));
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
    .where(serverNamed(scope.workspace, upstream.name));
  cacheOf(scope).clear();
}
