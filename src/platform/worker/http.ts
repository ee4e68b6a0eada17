import { Buffer } from "node:buffer";
import type { MiddlewareHandler } from "hono";
import type { z } from "zod";
import type { Caller } from "../caller.ts";
import { Problem, parse } from "../errors.ts";
import { LIMITS, parseJson } from "../limits.ts";
import type { Scope } from "./database.ts";
import type { Env } from "./env.ts";

export interface App {
  Bindings: Env;
  Variables: Scope & { caller: Caller };
}

/** Reads a stream whole, and stops as soon as it passes `limit`. */
export async function readBytes(body: ReadableStream<Uint8Array> | null, limit: number): Promise<Buffer> {
  const chunks: Uint8Array[] = [];
  let size = 0;
  for await (const chunk of body ?? []) {
    size += chunk.length;
    if (size > limit) throw new Problem("too_large", `The body is larger than the limit of ${limit / 2 ** 20} MiB.`);
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}

export async function readJson(request: Request, limit: number = LIMITS.bodyBytes): Promise<unknown> {
  const body = await readBytes(request.body, limit).catch((error) => {
    throw error instanceof Problem ? error : new Problem("unavailable", "The request was cut off. Send it again.");
  });
  return parseJson(new TextDecoder().decode(body));
}

type Validator<Part extends "json" | "query", Sent, Parsed> = MiddlewareHandler<
  App,
  string,
  { in: Record<Part, Sent>; out: Record<Part, Parsed> }
>;

/** Middleware that parses a route's body for `c.req.valid("json")`. The client takes its type from the schema. */
export const jsonBody =
  <Schema extends z.ZodType<object>>(
    schema: Schema,
    { limit }: { limit?: number } = {},
  ): Validator<"json", z.input<Schema>, z.output<Schema>> =>
  async (c, next) => {
    c.req.addValidatedData("json", parse(schema, await readJson(c.req.raw, limit), "request"));
    await next();
  };

/** Middleware that parses a route's query string for `c.req.valid("query")`. Its values are sent as text. */
export const queryParams =
  <Schema extends z.ZodType<object>>(
    schema: Schema,
  ): Validator<"query", { [Name in keyof z.input<Schema>]: string }, z.output<Schema>> =>
  async (c, next) => {
    c.req.addValidatedData("query", parse(schema, c.req.query(), "query"));
    await next();
  };

/** A request as the routes see it: at the public origin, if a proxy serves one, and with no slash at its path's end. */
export function canonical(request: Request, { WAYBILL_PUBLIC_URL: publicUrl }: Env): Request {
  const { origin, pathname, search } = new URL(request.url);
  const url = (publicUrl ?? origin) + pathname.replace(/(?<=[^/])\/$/, "") + search;
  return url === request.url ? request : new Request(url, request);
}

/**
 * Middleware that reads off the body of a request that was refused unread, up to the largest that any route takes.
 * workerd would otherwise close the connection unannounced, and the client's next request on it would be lost.
 */
export const drainRefused: MiddlewareHandler<App> = async (c, next) => {
  await next();
  const { body, bodyUsed } = c.req.raw;
  if (!body || bodyUsed || Number(c.req.header("content-length")) > LIMITS.bulkBodyBytes) return;
  await readBytes(body, LIMITS.bulkBodyBytes).catch(() => {});
};
