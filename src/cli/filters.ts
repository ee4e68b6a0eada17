/** The options by which a command is filtered and grouped. */

import { type Command, Option } from "commander";
import { olderServer } from "../local/http.ts";
import { FACETS, type Slice } from "../protocol/reports/breakdown.ts";
import { nameOfGroup } from "../protocol/reports/outline.ts";
import { table } from "./terminal.ts";

/** `things` is what the command lists, such as "runs". */
export const withFilters = (command: Command, things: string) =>
  FACETS.reduce((built, facet) => built.option(`--${facet} <NAME>`, `only the ${things} of this ${facet}`), command);

export const groupByOption = (description = "add the totals of each") =>
  new Option("--group-by <FACET>", description).choices(FACETS);

export const sliceIn = ({ repo, grant, model, agent, groupBy }: Slice): Slice => ({
  repo,
  grant,
  model,
  agent,
  groupBy,
});

export const isSliced = (options: Slice) => Object.values(sliceIn(options)).some((value) => value !== undefined);

/** Throws if the server has ignored a filter. One that takes filters always gives `groups`. */
export function requireSliced(options: Slice, result: { groups?: unknown }): void {
  if (result.groups === undefined && isSliced(options)) throw olderServer();
}

/** A table of groups, to follow other output. Empty if there are none. */
export function groupTable<Group extends { value: string | null }>(
  facet: string | undefined,
  groups: Group[] | null | undefined,
  columns: Record<string, (group: Group) => string | number>,
): string {
  if (!facet || !groups?.length) return "";
  const rows = groups.map((group) => [nameOfGroup(group), ...Object.values(columns).map((cell) => cell(group))]);
  return `\n\n${table([facet.toUpperCase(), ...Object.keys(columns)], rows, "")}`;
}
