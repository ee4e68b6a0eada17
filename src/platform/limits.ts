import { z } from "zod";
import { Problem } from "./errors.ts";

/** Every stated limit on input. docs/configuration.md lists them for users. */
export const LIMITS = {
  bodyBytes: 1024 * 1024,
  bulkBodyBytes: 8 * 1024 * 1024,
  requestsPerSecond: 2000,
  registrationsPerSecond: 10,
  queuedAnalyses: 32,
  nesting: 32,
  nameLength: 200,
  lineLength: 2000,
  textLength: 20_000,
  listLength: 100,
  pricedModels: 1000,
  /** Any number that is added up or averaged. A million of them still sum exactly enough, and without overflow. */
  quantity: 1e12,
} as const;

const upTo = (length: number) => z.string().max(length, `longer than the limit of ${length} characters`);

export const name = upTo(LIMITS.nameLength).trim().min(1, "must not be empty");
export const line = upTo(LIMITS.lineLength);
export const text = upTo(LIMITS.textLength);
export const filled = (schema: z.ZodString) => schema.trim().min(1, "must not be empty");
export const list = <Item extends z.ZodType>(item: Item, most: number = LIMITS.listLength) =>
  z.array(item).max(most, `longer than the limit of ${most} items`);
/** A time in epoch milliseconds, up to the last that a `Date` can hold. */
export const time = z.int().min(0).max(8.64e15);
export const quantity = z.number().min(-LIMITS.quantity).max(LIMITS.quantity);
export const days = z.number().positive().max(1e8);
export const pageSize = (usual: number) => z.int().min(1).max(100).default(usual);
/** A name that is safe in a URL path, a file name and a shell. */
export const slug = z
  .string()
  .regex(/^[A-Za-z0-9][\w.-]{0,63}$/, "use up to 64 letters, digits, dots, dashes and underscores");

export function checkNesting(value: unknown, room: number = LIMITS.nesting): void {
  if (typeof value !== "object" || value === null) return;
  if (room === 0) throw new Problem("invalid", `The JSON is nested deeper than the limit of ${LIMITS.nesting} levels.`);
  for (const child of Object.values(value)) checkNesting(child, room - 1);
}

export function parseJson(source: string, what = "The body"): unknown {
  let value: unknown;
  try {
    value = JSON.parse(source);
  } catch (error) {
    throw new Problem("invalid", `${what} is not valid JSON: ${(error as Error).message}`);
  }
  checkNesting(value);
  return value;
}
