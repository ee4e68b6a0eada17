import { request } from "../local/client.ts";
import type { Target } from "../local/http.ts";
import { withRetries } from "../local/retry.ts";
import { plural } from "../platform/text.ts";
import { warn } from "./terminal.ts";

/** Has the server mine every call that it has not yet counted. */
export async function mineAll(target: Target): Promise<void> {
  for (;;) {
    const { pendingCalls } = await withRetries(() => request(target, (api) => api.mine.$post));
    if (pendingCalls === 0) return;
    if (process.stderr.isTTY) warn(`Counting: ${plural(pendingCalls, "call")} to go.`);
  }
}
