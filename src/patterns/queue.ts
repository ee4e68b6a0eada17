import { Problem } from "../platform/errors.ts";
import { LIMITS } from "../platform/limits.ts";
import { perWorkspace, type Scope } from "../platform/worker/database.ts";

/**
 * The queue of a workspace's analyses in this isolate. One runs at a time, so that other workspaces' calls get the
 * thread in between. Waiters poll, since the platform may cancel a request that waits on another request's promise.
 */

const POLL_MS = 25;
/** A place in the queue expires this long after its last renewal, since a cancelled request runs no `finally`. */
const PLACE_MS = 30_000;

const queueOf = perWorkspace(() => new Set<{ expires: number }>());

export async function runQueued<Result>(scope: Scope, analysis: () => Promise<Result>): Promise<Result> {
  const queue = queueOf(scope);
  const waiting = () => {
    for (const place of queue) if (place.expires <= Date.now()) queue.delete(place);
    return [...queue];
  };
  if (waiting().length >= LIMITS.queuedAnalyses) {
    const limit = `This workspace has ${LIMITS.queuedAnalyses} analyses under way, which is the limit.`;
    throw new Problem("rate_limited", `${limit} Retry in a few seconds.`);
  }
  const place = { expires: Date.now() + PLACE_MS };
  try {
    for (queue.add(place); waiting()[0] !== place; queue.add(place)) {
      await scheduler.wait(POLL_MS);
      place.expires = Date.now() + PLACE_MS;
    }
    return await analysis();
  } finally {
    queue.delete(place);
  }
}
