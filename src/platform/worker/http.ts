import { Buffer } from "node:buffer";
import type { Context } from "hono";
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
  return parseJson(new TextDecoder().decode(await readBytes(request.body, limit)));
}

export async function bodyOf<Schema extends z.ZodType>(c: Context<App>, schema: Schema, limit?: number) {
  return parse(schema, await readJson(c.req.raw, limit), "request");
}
