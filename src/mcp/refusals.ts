import type { MiddlewareHandler } from "hono";
import { mayUseServer, OWN_SERVER } from "../platform/caller.ts";
import { fields, jsonIn, word } from "../platform/loose-json.ts";
import { type App, readJson } from "../platform/worker/http.ts";
import { contextOf } from "./context.ts";
import { logOutsideGrant } from "./pipeline.ts";

/** Middleware that logs the requests which a grant's list of servers refuses, before any policy sees them. */
export const logRefusedServers: MiddlewareHandler<App> = async (c, next) => {
  const server = c.req.param("server") ?? OWN_SERVER;
  await next();
  if (!c.error || !c.var.caller || mayUseServer(c.var.caller, server)) return;
  const body = fields(await readJson(c.req.raw).catch(() => null));
  const { method, params } = typeof body.message === "string" ? fields(jsonIn(body.message)) : body;
  const tool = word(fields(params).name) ?? word(method) ?? "connect";
  logOutsideGrant(contextOf(c, server), server, tool, c.error.message);
};
