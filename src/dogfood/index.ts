export { dogfoodRoutes } from "./routes.ts";
export { dogfoodTools } from "./tools.ts";
