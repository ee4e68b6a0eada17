import { and, eq, gt, lte, or } from "drizzle-orm";
import type { Context, MiddlewareHandler } from "hono";
import { deleteCookie, getCookie, setCookie } from "hono/cookie";
import type { Caller, TokenKind } from "../platform/caller.ts";
import { mac, newSecret, sameSecret, sha256 } from "../platform/crypto.ts";
import { Problem } from "../platform/errors.ts";
import { LIMITS } from "../platform/limits.ts";
import { globalDatabase, scopeOf } from "../platform/worker/database.ts";
import type { Env } from "../platform/worker/env.ts";
import { type App, readBytes } from "../platform/worker/http.ts";
import { callerById, noteUse } from "./grants.ts";
import { browserSessions, signInLinks } from "./tables.ts";

/** Browser sign-in, by a cookie that names a stored session. Signing out, or the end of its grant, ends that session. */

export interface Pages {
  Bindings: Env;
  Variables: App["Variables"] & {
    /** The CSRF token, which every form sends back in a field named `csrf`. */
    csrf: string;
    /** The fields of a POST. */
    form: URLSearchParams;
  };
}

const LINK_MS = 5 * 60_000;
const REMEMBER_PAGE_SECONDS = 15 * 60;
const SESSION_SECONDS = 12 * 3600;

/** The cookie's name and options. Cookies ignore ports, so a local instance puts its port in the name. */
function cookieOf(c: Context<Pages>) {
  const { port, protocol } = new URL(c.req.url);
  const secure = protocol === "https:";
  return {
    name: secure ? "__Host-waybill" : `waybill-${port}`,
    options: { path: "/", secure, httpOnly: true, sameSite: "Lax" as const },
  };
}

export async function makeSignInCode(env: Env, caller: Caller): Promise<string> {
  const [db, code, now] = [globalDatabase(env), newSecret(), Date.now()];
  await db.batch([
    db.delete(signInLinks).where(lte(signInLinks.expiresAt, now)),
    db.insert(signInLinks).values({ codeHash: sha256(code), grantId: caller.id, expiresAt: now + LINK_MS }),
  ]);
  return code;
}

/** Exchanges a sign-in code for its caller, and deletes the code so that it works only once. */
export async function redeemSignInCode(env: Env, code: string): Promise<Caller | undefined> {
  const match = and(eq(signInLinks.codeHash, sha256(code)), gt(signInLinks.expiresAt, Date.now()));
  const link = await globalDatabase(env).delete(signInLinks).where(match).returning().get();
  return link && callerById(env, link.grantId);
}

const sessionOf = (c: Context<Pages>) => eq(browserSessions.cookieHash, sha256(getCookie(c, cookieOf(c).name) ?? ""));

export async function signIn(c: Context<Pages>, caller: Caller): Promise<void> {
  const [db, cookie, now] = [globalDatabase(c.env), newSecret(), Date.now()];
  const session = { cookieHash: sha256(cookie), grantId: caller.id, expiresAt: now + SESSION_SECONDS * 1000 };
  await db.batch([
    db.delete(browserSessions).where(or(sessionOf(c), lte(browserSessions.expiresAt, now))),
    db.insert(browserSessions).values(session),
  ]);
  const { name, options } = cookieOf(c);
  setCookie(c, name, cookie, { ...options, maxAge: SESSION_SECONDS });
}

export async function signOut(c: Context<Pages>): Promise<void> {
  await globalDatabase(c.env).delete(browserSessions).where(sessionOf(c));
  const { name, options } = cookieOf(c);
  deleteCookie(c, name, options);
}

/** Who is signed in. It is never cached, so that signing out takes effect everywhere at once. */
export async function signedInCaller(c: Context<Pages>): Promise<Caller | undefined> {
  if (!getCookie(c, cookieOf(c).name)) return undefined;
  const isLive = and(sessionOf(c), gt(browserSessions.expiresAt, Date.now()));
  const session = await globalDatabase(c.env).select().from(browserSessions).where(isLive).get();
  return session && callerById(c.env, session.grantId);
}

/** Remembers in the browser which page was asked for, since a sign-in link is made elsewhere and cannot know. */
export function rememberPage(c: Context<Pages>, path: string): void {
  const { name, options } = cookieOf(c);
  setCookie(c, `${name}-next`, path, { ...options, maxAge: REMEMBER_PAGE_SECONDS });
}

export function takeRememberedPage(c: Context<Pages>): string | undefined {
  const { name, options } = cookieOf(c);
  return getCookie(c, `${name}-next`) && deleteCookie(c, `${name}-next`, options);
}

export const readForm = async (request: Request) =>
  new URLSearchParams(new TextDecoder().decode(await readBytes(request.body, LIMITS.bodyBytes)));

/**
 * Middleware that requires a signed-in person of one of these kinds, and a CSRF token on a POST. Anybody who is not
 * signed in is redirected to sign in.
 */
export const signedIn =
  (...kinds: TokenKind[]): MiddlewareHandler<Pages> =>
  async (c, next) => {
    const cookie = getCookie(c, cookieOf(c).name) ?? "";
    const caller = await signedInCaller(c);
    const { pathname, search } = new URL(c.req.url);
    if (!caller)
      return c.redirect(
        c.req.method === "GET" ? `/sign-in?${new URLSearchParams({ next: pathname + search })}` : "/sign-in",
        303,
      );
    await noteUse(c.env, caller);
    c.set("caller", caller);
    c.set("workspace", caller.workspace);
    c.set("db", scopeOf(c.env, caller.workspace).db);
    c.set("csrf", mac(c.env.WAYBILL_SECRET, "csrf", cookie));
    if (!kinds.includes(caller.kind))
      throw new Problem("forbidden", `This needs an ${kinds.join(" or ")}; your token is of kind ${caller.kind}.`);
    if (c.req.method === "POST") {
      c.set("form", await readForm(c.req.raw));
      if (!sameSecret(c.var.form.get("csrf") ?? "", c.var.csrf))
        throw new Problem("forbidden", "That form is out of date. Reload the page and try again.");
    }
    await next();
  };
