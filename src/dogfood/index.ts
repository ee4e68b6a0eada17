export { dogfoodRoutes } from "./routes.ts";
export { abandonStaleSessions } from "./sessions.ts";
export { dogfoodTools } from "./tools.ts";
