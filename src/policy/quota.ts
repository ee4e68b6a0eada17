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
  /** Keeps a draft's counters apart from those in force. */
  shadow?: boolean;
}

export interface Quota {
  refund(): Promise<void>;
  noteResult(result: { failed: boolean }): Promise<void>;
}

const counters = (env: Env, objectName: string) =>
  (env.COUNTERS as unknown as DurableObjectNamespace<Counters>).getByName(objectName);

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
  const [own, shared] = [`${caller.workspace}/${caller.id}`, caller.workspace];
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
  const undo: (() => Promise<void>)[] = [];
  const refund = async () => void (await Promise.all(undo.splice(0).map((giveBack) => giveBack())));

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
        await refund();
        throw error;
      });
    if ("at" in reserved) {
      undo.push(() => counters(env, objectName).refund(reservation.charges, reserved.at));
      continue;
    }
    await refund();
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
  return {
    refund,
    async noteResult({ failed }) {
      if (streak && permit.stuck) await counters(env, own).noteResult(streak, { ...permit.stuck, failed });
    },
  };
}
