import { eq, or, sql } from "drizzle-orm";
import type { z } from "zod";
import { type Caller, mayUseCheckout } from "../platform/caller.ts";
import { sha256 } from "../platform/crypto.ts";
import { Problem } from "../platform/errors.ts";
import { cacheOf } from "../platform/worker/cache.ts";
import type { Scope } from "../platform/worker/database.ts";
import type { Env } from "../platform/worker/env.ts";
import type { Hello } from "../protocol/messages.ts";
import { NAME_TAKEN } from "./checkout-object.ts";
import { checkoutObject } from "./objects.ts";
import { STANDING } from "./queue.ts";
import { checkouts } from "./tables.ts";

/** The register of checkouts. A checkout is known by its machine and real path, and called by its name. */

export type CheckoutRow = typeof checkouts.$inferSelect;
type Context = Scope & { env: Env; caller: Caller };

export const listCheckouts = ({ db, workspace }: Scope) =>
  db.select().from(checkouts).where(eq(checkouts.workspace, workspace)).orderBy(checkouts.name);

/** The checkouts that the caller may use and that have a standing (long-lived) runner registered. */
export async function standingCheckouts(scope: Scope, caller: Caller): Promise<CheckoutRow[]> {
  const registered = await cacheOf(scope).get("checkouts", async () => {
    const rows = (await listCheckouts(scope)).filter(({ standing }) => standing);
    return rows.length ? rows : undefined;
  });
  return (registered ?? []).filter(({ name }) => mayUseCheckout(caller, name));
}

/** Lists the caller's checkouts. One that only dedicated runners have served is left out while none is connected. */
export async function describeCheckouts(context: Context) {
  const usable = (await listCheckouts(context)).filter(({ name }) => mayUseCheckout(context.caller, name));
  const described = usable.map(async ({ workspace, ...checkout }) => {
    const runners = await checkoutObject(context.env, workspace, checkout.name).runners();
    return { ...checkout, online: runners.some(({ seat }) => seat === STANDING || !checkout.standing) };
  });
  return (await Promise.all(described)).filter(({ standing, online }) => standing || online);
}

/** Upserts a checkout if its name is free, is already this folder's, or still belongs to `replacing`. Else false. */
async function claim({ db }: Scope, row: CheckoutRow, replacing: CheckoutRow | undefined): Promise<boolean> {
  const samePlace = sql`(${checkouts.machine} IS ${row.machine} AND ${checkouts.path} IS ${row.path})`;
  const claimed = await db
    .insert(checkouts)
    .values(row)
    .onConflictDoUpdate({
      target: [checkouts.workspace, checkouts.name],
      set: { ...row, standing: sql`excluded.standing OR (${checkouts.standing} AND ${samePlace})` },
      setWhere: or(samePlace, replacing && eq(checkouts.connectedAt, replacing.connectedAt)),
    })
    .returning({ name: checkouts.name });
  return claimed.length > 0;
}

/** Registers a runner's folder, and gives the name of its checkout. */
export async function register(context: Context, hello: z.infer<typeof Hello>): Promise<string> {
  const { env, workspace, caller } = context;
  const { checkout: wanted, machine = null, path = null } = hello;
  const standing = !hello.run && !hello.key;
  // A runner of protocol 1 gives no path, so its name is all that it is known by.
  const named = hello.named || path === null;
  const insists = named || caller.checkouts !== null;
  const rows = await listCheckouts(context);
  const isOwn = (row: CheckoutRow) => row.machine === machine && row.path === path;
  const [own] = rows
    .filter((row) => isOwn(row) && mayUseCheckout(caller, row.name))
    .sort((a, b) => Number(b.standing) - Number(a.standing) || b.connectedAt - a.connectedAt);
  const first = named || !own ? wanted : own.name;
  if (!mayUseCheckout(caller, first)) {
    throw new Problem("forbidden", `This token may register only: ${caller.checkouts?.join(", ")}. Pass --name.`);
  }

  async function mayReplace(row: CheckoutRow): Promise<boolean> {
    if (isOwn(row) || !(insists || row.path === null || !row.standing)) return false;
    const runners = await checkoutObject(env, workspace, row.name).runners();
    // A dedicated runner keeps its run whoever gets the name, so it does not block a standing runner that insists.
    return !runners.some(({ seat }) => seat === STANDING || !(insists && standing));
  }

  const suffixed = `${wanted.slice(0, 55)}-${sha256(`${machine}\n${path}`).slice(0, 8)}`;
  for (const name of insists ? [first] : [first, suffixed]) {
    const taken = rows.find((row) => row.name === name);
    const row = { workspace, name, machine, path, standing, runner: caller.name, connectedAt: Date.now() };
    if (!(await claim(context, row, taken && (await mayReplace(taken)) ? taken : undefined))) continue;
    if (standing || (taken?.standing && !isOwn(taken))) cacheOf(context).clear();
    return name;
  }
  throw new Problem("conflict", NAME_TAKEN);
}
