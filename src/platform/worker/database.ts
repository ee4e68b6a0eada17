import { type DrizzleD1Database, drizzle } from "drizzle-orm/d1";
import type { Env } from "./env.ts";

export type Database = DrizzleD1Database & { $client: D1Database };

/** The database for what is read before a workspace is known: workspaces, grants, sign-in links and OAuth refreshes. */
export const globalDatabase = (env: Env): Database => drizzle(env.DB);

/** A database handle and the workspace to query in it. Every query of a feature is made through one. */
export interface Scope {
  db: Database;
  workspace: string;
}

export const scopeOf = (env: Env, workspace: string): Scope => ({ db: drizzle(env.DB), workspace });

/** Makes a getter for per-workspace state in this isolate's memory, created on first use. */
export function perWorkspace<State>(create: () => State): (scope: Scope) => State {
  const states = new Map<string, State>();
  return ({ workspace }) => {
    const state = states.get(workspace) ?? create();
    states.set(workspace, state);
    return state;
  };
}

/** D1's 2 MB limit on a value, in characters of up to three bytes. */
const JSON_LENGTH = 600_000;

/** Packs rows into JSON arrays for `json_each`, splitting only those too long. D1 allows just 100 bound parameters. */
export function jsonArrays(rows: readonly unknown[]): string[] {
  if (rows.length === 0) return [];
  const json = JSON.stringify(rows);
  if (json.length <= JSON_LENGTH || rows.length === 1) return [json];
  const half = Math.ceil(rows.length / 2);
  return [...jsonArrays(rows.slice(0, half)), ...jsonArrays(rows.slice(half))];
}

/** Statements that run `query` over all of `rows`, with the workspace as ?1 and a JSON array of rows as ?2. */
export const overRows = ({ db, workspace }: Scope, query: string, rows: readonly unknown[], ...more: unknown[]) =>
  jsonArrays(rows).map((json) => db.$client.prepare(query).bind(workspace, json, ...more));

/** Runs groups of statements as one transaction, and gives each group's rows. */
export async function batchOf<Rows extends unknown[]>(
  { db }: Scope,
  groups: { [Group in keyof Rows]: D1PreparedStatement[] },
): Promise<{ [Group in keyof Rows]: Rows[Group][] }> {
  const statements = (groups as D1PreparedStatement[][]).flat();
  const answers = statements.length ? await db.$client.batch(statements) : [];
  return groups.map((group) => answers.splice(0, group.length).flatMap(({ results }) => results)) as never;
}
