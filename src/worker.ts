import { Hono } from "hono";
import { checkRequest } from "./auth/guards.ts";
import { oauthRoutes } from "./auth/oauth-routes.ts";
import { authRoutes } from "./auth/routes.ts";
import { callRoutes } from "./calls/routes.ts";
import { dogfoodRoutes, dogfoodTools } from "./dogfood/index.ts";
import { callUpstreamTool, gatewayRoutes, toolsOfServers } from "./gateway/index.ts";
import { learningTools } from "./learnings/tools.ts";
import { Catalog } from "./mcp/catalog.ts";
import { mcpRoutes } from "./mcp/endpoint.ts";
import { patternRoutes } from "./patterns/routes.ts";
import { patternTools } from "./patterns/tools.ts";
import type { Env } from "./platform/env.ts";
import { Problem, toProblem } from "./platform/errors.ts";
import type { App } from "./platform/http.ts";
import { policyRoutes } from "./policy/routes.ts";
import { reportTools, tick } from "./reports/index.ts";
import { callDogfoodTool, dismissRunners, type Run, RunObject, runRoutes, runTools } from "./runs/index.ts";
import { syncRoutes } from "./sync/index.ts";
import { webhookRoutes } from "./webhooks/routes.ts";

export { Counters } from "./policy/counter-object.ts";
export { Checkout } from "./runs/index.ts";

const catalog = new Catalog({
  runs: runTools,
  dogfood: dogfoodTools,
  learnings: learningTools,
  patterns: [...patternTools, ...reportTools],
});

export class DeliveryRun extends RunObject {
  protected override callTool(run: Run, again: boolean) {
    return callDogfoodTool(
      { env: this.env, catalog, callUpstreamTool, waitUntil: (work) => this.ctx.waitUntil(work) },
      run,
      again,
    );
  }
}

const app = new Hono<App>()
  .use(checkRequest)
  .route("/", mcpRoutes(catalog))
  .route("/", authRoutes(dismissRunners))
  .route("/", gatewayRoutes)
  .route("/", policyRoutes(toolsOfServers(catalog)))
  .route("/", oauthRoutes)
  .route("/", syncRoutes)
  .route("/", runRoutes)
  .route("/", patternRoutes)
  .route("/", webhookRoutes)
  .route("/", callRoutes)
  .route("/", dogfoodRoutes)
  .notFound(() => {
    throw new Problem("not_found", "There is nothing here. The MCP URL ends in /mcp.");
  })
  .onError((error, c) => {
    const { code, message, status, retryable } = toProblem(error);
    if (retryable) c.header("Retry-After", "2");
    return c.json({ error: { code, message, retryable } }, status);
  });

export default {
  fetch: app.fetch,
  scheduled: ({ scheduledTime }, env) => tick(env, scheduledTime),
} satisfies ExportedHandler<Env>;
