import { type DrizzleD1Database, drizzle } from "drizzle-orm/d1";
import type { Env } from "./env.ts";

export type Database = DrizzleD1Database & { $client: D1Database };

export const database = (env: Env): Database => drizzle(env.DB);

/** One workspace's share of the database. Every query of a feature is made through one. */
export interface Scope {
  db: Database;
  workspace: string;
}
