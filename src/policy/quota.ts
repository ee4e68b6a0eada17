import type { Caller } from "../platform/caller.ts";
import { duration } from "../platform/text.ts";
import type { Env } from "../platform/worker/env.ts";
import type { Counter } from "../protocol/policy/model.ts";
import type { Counters, Reservation } from "./counter-object.ts";
import type { Denial, Permit } from "./decide.ts";

/** Whose counters a call draws on. `session` is the MCP session, or null where the server issued none. */
export interface QuotaOwner {
  env: Env;
  caller: Caller;
  server: string;
  session: string | null;
  /** A draft's label, which keeps its counters apart from those in force and from an earlier draft's. */
  shadow?: string;
}

/** What a call has taken from the counters. It is plain data, so that a ticket can carry it. */
export interface Quota {
  taken: { objectName: string; charges: Reservation["charges"]; at: number }[];
  streak?: { objectName: string; key: string; failures: number; pauseMs: number };
}

const counters = (env: Env, objectName: string) =>
  (env.COUNTERS as unknown as DurableObjectNamespace<Counters>).getByName(objectName);

const objectOfGrant = ({ workspace, id }: Caller) => `${workspace}/${id}`;

export async function refund(env: Env, { taken }: Quota): Promise<void> {
  await Promise.all(taken.map(({ objectName, charges, at }) => counters(env, objectName).refund(charges, at)));
}

export async function noteResult(env: Env, { streak }: Quota, { failed }: { failed: boolean }): Promise<void> {
  if (streak) await counters(env, streak.objectName).noteResult(streak.key, { ...streak, failed });
}

/** Whether this is the first time that a grant has claimed this key within a day. */
export const isFirstClaim = (env: Env, caller: Caller, key: string) => counters(env, objectOfGrant(caller)).claim(key);

/**
 * Takes all of a call's quota or none. Counters of one grant live in its own object and shared ones in the
 * workspace's, so when both are needed and the second refuses, the first is given back.
 */
export async function reserve(
  owner: QuotaOwner,
  tool: string,
  permit: Permit,
): Promise<Quota | { denial: Denial; stuck?: true }> {
  const { env, caller, server, session, shadow = false } = owner;
  const [own, shared] = [objectOfGrant(caller), caller.workspace];
  const objectOf = ({ scope }: Counter) => (scope === "grant" || scope === "session" ? own : shared);
  const meter = ({ name, scope, windowMs }: Counter) => ({
    key: JSON.stringify([
      shadow,
      scope,
      scope === "workspace" ? "" : server,
      scope === "session" ? session : "",
      name,
      windowMs,
    ]),
    windowMs,
  });
  const streak = permit.stuck && JSON.stringify([shadow, "streak", server, session, tool]);
  const taken: Quota["taken"] = [];

  for (const objectName of [own, shared]) {
    const bounds = permit.bounds.filter(({ counter }) => objectOf(counter) === objectName);
    const charged = permit.charges
      .filter(({ counter }) => objectOf(counter) === objectName)
      .map(({ counter, amount }) => ({ ...meter(counter), amount }));
    const reservation: Reservation = {
      // Two limits on one counter, such as the tool's and its class's, charge it once.
      charges: [...new Map(charged.map((charge) => [charge.key, charge])).values()],
      bounds: bounds.map(({ counter, op, value }) => ({ ...meter(counter), op, value })),
      streak: objectName === own ? streak : null,
    };
    if (charged.length + bounds.length === 0 && !reservation.streak) continue;
    const reserved = await counters(env, objectName)
      .reserve(reservation)
      .catch(async (error) => {
        await refund(env, { taken });
        throw error;
      });
    if ("at" in reserved) {
      if (charged.length > 0) taken.push({ objectName, charges: reservation.charges, at: reserved.at });
      continue;
    }
    await refund(env, { taken });
    if ("stuckUntil" in reserved) {
      const reason = `${tool} has failed ${permit.stuck?.failures} times in a row.`;
      return { denial: { rule: permit.stuck?.name ?? "", reason, retryAt: reserved.stuckUntil }, stuck: true };
    }
    const { rule, message, counter, op, value } = bounds[reserved.bound] as (typeof bounds)[number];
    const limit = `${op === "lte" ? "" : `${op} `}${JSON.stringify(value)} per ${duration(counter.windowMs)} for this ${counter.scope}`;
    return {
      denial: { rule, reason: message ?? `This call would pass the limit of ${limit}.`, retryAt: reserved.retryAt },
    };
  }
  if (!permit.stuck || !streak) return { taken };
  const { failures, pauseMs } = permit.stuck;
  return { taken, streak: { objectName: own, key: streak, failures, pauseMs } };
}
