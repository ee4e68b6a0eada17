import { Hono } from "hono";
import type { Pages } from "../auth/sign-in.ts";
import type { ToolsOf } from "../policy/routes.ts";
import { assetRoutes } from "./assets.ts";
import { approvalsPage } from "./pages/approvals.tsx";
import { casePage } from "./pages/case.tsx";
import { consentPage } from "./pages/consent.tsx";
import { decisionsPage } from "./pages/decisions.tsx";
import { dogfoodPage } from "./pages/dogfood.tsx";
import { dogfoodSessionPage } from "./pages/dogfood-session.tsx";
import { errorPage } from "./pages/error.tsx";
import { gatewayPage } from "./pages/gateway.tsx";
import { homePage } from "./pages/home.tsx";
import { pairPage } from "./pages/pair.tsx";
import { patternSessionPage } from "./pages/pattern-session.tsx";
import { patternsPage } from "./pages/patterns.tsx";
import { policyPage } from "./pages/policy.tsx";
import { policyVersionPage } from "./pages/policy-version.tsx";
import { reportPages } from "./pages/reports.tsx";
import { runPage } from "./pages/run.tsx";
import { runsPage } from "./pages/runs.tsx";
import { signInPage } from "./pages/sign-in.tsx";
import { upstreamSignInPage } from "./pages/upstream-sign-in.tsx";

/** Each route names its own headers and guard, so that nothing here touches the JSON and MCP routes beside it. */
export const dashboardRoutes = (toolsOf: ToolsOf) =>
  new Hono<Pages>()
    .route("/", assetRoutes)
    .route("/", signInPage)
    .route("/", consentPage)
    .route("/", upstreamSignInPage)
    .route("/", homePage)
    .route("/", runsPage)
    .route("/", runPage)
    .route("/", dogfoodPage)
    .route("/", casePage)
    .route("/", dogfoodSessionPage)
    .route("/", patternsPage)
    .route("/", pairPage)
    .route("/", patternSessionPage)
    .route("/", reportPages)
    .route("/", gatewayPage)
    .route("/", approvalsPage)
    .route("/", decisionsPage)
    .route("/", policyPage(toolsOf))
    .route("/", policyVersionPage)
    .onError(errorPage);
