import type { Context } from "hono";
import { z } from "zod";
import type { Pages } from "../auth/sign-in.ts";
import { DECIDERS } from "../platform/caller.ts";
import { parse } from "../platform/errors.ts";

/** Helpers for pages: parsing queries and forms, and building URLs. */

export const PAGE_SIZE = 50;
export const position = z.coerce.number().int().min(0).optional();

/** The fields that have a value. A browser sends an empty field where nothing was typed. */
const given = (fields: URLSearchParams) => Object.fromEntries([...fields].filter(([, value]) => value !== ""));

export const queryOf = <Schema extends z.ZodType>(c: Context<Pages>, schema: Schema) =>
  parse(schema, given(new URL(c.req.url).searchParams), "address");

export const formOf = <Schema extends z.ZodType>(c: Context<Pages>, schema: Schema) =>
  parse(schema, given(c.var.form), "form");

export const isAdmin = (c: Context<Pages>) => c.var.caller.kind === "admin";
export const mayDecide = (c: Context<Pages>) => DECIDERS.includes(c.var.caller.kind);

export function link(path: string, query: Record<string, string | number | undefined>): string {
  const fields = new URLSearchParams();
  for (const [name, value] of Object.entries(query)) if (value !== undefined) fields.set(name, String(value));
  return fields.toString() ? `${path}?${fields}` : path;
}

export const runPath = (id: string) => `/runs/${encodeURIComponent(id)}`;
export const dogfoodPath = (id: string) => `/dogfood/${encodeURIComponent(id)}`;
export const casePath = (id: string) => `/dogfood/cases/${encodeURIComponent(id)}`;
export const versionPath = (name: string, version: number) => `${policyPath(name)}/versions/${version}`;
export const policyPath = (name: string) => `/gateway/policies/${encodeURIComponent(name)}`;
/**
 * These URLs put tool names and agent session ids in the query. Other programs choose them, so they may hold text such
 * as `..` that a path cannot.
 */
export const sessionPath = (id: string) => link("/patterns/session", { id });
export const pairPath = (from: string, to: string) => link("/patterns/pair", { from, to });
