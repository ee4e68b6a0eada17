import type { Context } from "hono";
import { z } from "zod";
import type { Pages } from "../auth/sign-in.ts";
import { DECIDERS } from "../platform/caller.ts";
import { Problem, parse } from "../platform/errors.ts";
import { Slice } from "../protocol/reports/breakdown.ts";
import type { Example } from "../protocol/reports/outline.ts";
import { PERIODS } from "../protocol/reports/report.ts";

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
export const sessionPath = ({ session, at, tools, error }: Example) =>
  `${link("/patterns/session", { id: session, at, tools: tools?.join("\n"), error })}${(at ?? tools) ? "#found" : ""}`;
export const sequencePath = ([from, to, then]: string[], window: WindowQuery = {}) =>
  link("/patterns/pair", { from, to, next: then, ...window });

/** The days and the filter of a page of patterns. `last` is the last day that is included. */
export const WindowQuery = Slice.extend({ first: z.iso.date().optional(), last: z.iso.date().optional() });
export type WindowQuery = z.infer<typeof WindowQuery>;

export function windowOf({ first, last, ...slice }: WindowQuery) {
  if (first && last && first > last) throw new Problem("invalid", "The first day is after the last. Swap them.");
  const startOf = (day: string) => Math.max(0, Date.parse(day));
  return {
    ...slice,
    since: first ? startOf(first) : undefined,
    until: last ? startOf(last) + PERIODS.daily.length : undefined,
  };
}
