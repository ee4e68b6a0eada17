import { app, catalog } from "./app.ts";
import { tick } from "./cron.ts";
import { callUpstreamTool } from "./gateway/index.ts";
import type { Env } from "./platform/worker/env.ts";
import { canonical } from "./platform/worker/http.ts";
import { prepareDogfoodCall, type Run, RunObject } from "./runs/index.ts";
import { withSecrets } from "./runs/secrets.ts";

export { Counters } from "./policy/counter-object.ts";
export { Checkout } from "./runs/index.ts";

export class DeliveryRun extends RunObject {
  protected override prepareTool(run: Run, options: { wasCutOff: boolean }) {
    const waitUntil = (work: Promise<unknown>) => this.ctx.waitUntil(work);
    const request = withSecrets(this.env, run.id, run.request);
    return prepareDogfoodCall({ env: this.env, catalog, callUpstreamTool, waitUntil }, { ...run, request }, options);
  }
}

export default {
  fetch: (request, env, context) => app.fetch(canonical(request, env), env, context),
  scheduled: ({ scheduledTime }, env) => tick(env, scheduledTime),
} satisfies ExportedHandler<Env>;
