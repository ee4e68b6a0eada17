import { Hono } from "hono";
import { checkRequest } from "./auth/guards.ts";
import { oauthRoutes } from "./auth/oauth-routes.ts";
import { authRoutes } from "./auth/routes.ts";
import { otlpError } from "./calls/otlp-receiver.ts";
import { callRoutes } from "./calls/routes.ts";
import { dashboardRoutes } from "./dashboard/index.ts";
import { errorPage } from "./dashboard/pages/error.tsx";
import { dogfoodRoutes, dogfoodTools } from "./dogfood/index.ts";
import { gatewayRoutes, ticketRoutes, toolsOfServers } from "./gateway/index.ts";
import { learningTools } from "./learnings/tools.ts";
import { Catalog } from "./mcp/catalog.ts";
import { mcpRoutes } from "./mcp/endpoint.ts";
import { patternRoutes } from "./patterns/routes.ts";
import { patternTools } from "./patterns/tools.ts";
import { Problem } from "./platform/errors.ts";
import { toProblem } from "./platform/worker/faults.ts";
import { type App, drainRefused } from "./platform/worker/http.ts";
import { policyRoutes } from "./policy/routes.ts";
import { reportTools } from "./reports/index.ts";
import { reportRoutes } from "./reports/routes.ts";
import { dismissRunners, runRoutes, runTools } from "./runs/index.ts";
import { noteGivenUp } from "./runs/repeats.ts";
import { syncRoutes } from "./sync/index.ts";
import { webhookRoutes } from "./webhooks/routes.ts";

/** Wiring only: every tool, and every route. */

export const toolsets = {
  runs: runTools,
  dogfood: dogfoodTools,
  learnings: learningTools,
  patterns: [...patternTools, ...reportTools],
};

export const catalog = new Catalog(toolsets);

const toolsOf = toolsOfServers(catalog);

export const app = new Hono<App>()
  .use(drainRefused, checkRequest)
  .route("/", mcpRoutes(catalog, noteGivenUp))
  .route("/", gatewayRoutes)
  .route("/", ticketRoutes)
  .route("/", authRoutes(dismissRunners))
  .route("/", oauthRoutes)
  .route("/", runRoutes)
  .route("/", dogfoodRoutes)
  .route("/", callRoutes)
  .route("/", patternRoutes)
  .route("/", reportRoutes)
  .route("/", webhookRoutes)
  .route("/", policyRoutes(toolsOf))
  .route("/", syncRoutes(catalog))
  .route("/", dashboardRoutes(toolsOf))
  .notFound((c) => {
    const problem = new Problem("not_found", "There is nothing here. The MCP URL ends in /mcp.");
    if (c.req.header("accept")?.includes("text/html")) return errorPage(problem, c);
    throw problem;
  })
  .onError((error, c) => {
    const problem = toProblem(error);
    const { code, message, status, retryable } = problem;
    if (retryable) c.header("Retry-After", "2");
    if (c.req.path.startsWith("/v1/")) return otlpError(c, problem);
    return c.json({ error: { code, message, retryable } }, status);
  });
