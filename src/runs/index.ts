export { Checkout } from "./checkout-object.ts";
export { prepareDogfoodCall } from "./dogfood-call.ts";
export type { Run } from "./machine/state.ts";
export { runRoutes } from "./routes.ts";
export { RunObject } from "./run-object.ts";
export { dismissRunners } from "./runner-routes.ts";
export { runTools } from "./tools.ts";
