import { z } from "zod";
import { filled, line, list, slug } from "../platform/limits.ts";

export const CONFIG_FILE = "waybill.json";

const MINUTE = 60_000;
export const DEFAULT_TIMEOUT_MS = 10 * MINUTE;
export const timeoutMs = z
  .int()
  .min(1)
  .max(24 * 60 * MINUTE);

const command = filled(line);
const inside = filled(line).refine(
  (path) => !path.startsWith("/") && !path.split("/").includes(".."),
  "must be a path inside the repository",
);

const Check = z.strictObject({
  name: slug,
  command: command.describe("Run by the shell at the root of a scratch worktree."),
  junit: inside.optional().describe("The JUnit XML file, or glob of files, that the command writes."),
  timeoutMs: timeoutMs.optional(),
});
export type Check = z.infer<typeof Check>;

/** waybill.json: what may run in a repository, and what counts as passing. */
export const Config = z.strictObject({
  $schema: z.string().optional(),
  checks: list(Check, 20)
    .refine((checks) => new Set(checks.map(({ name }) => name)).size === checks.length, "two checks have one name")
    .default([])
    .describe("A run is verified only if all of these pass."),
  protect: list(inside).default([]).describe("Globs of the tests and of whatever defines the checks."),
  allow: list(command).default([]).describe("Commands a caller may run. * is one word; at the end, the rest."),
  setup: command.optional().describe("Installs dependencies. Skipped while the lockfiles are unchanged."),
  copy: list(inside).default([]).describe("Ignored files or folders that the checks need."),
  dogfood: command.optional().describe("Uses the result as its user would."),
  agent: command.optional().describe("For autonomous runs: a command that reads a brief on stdin."),
  agentTimeoutMs: timeoutMs.default(60 * MINUTE).describe("An agent that takes longer is stopped and tried later."),
  timeoutMs: timeoutMs.default(DEFAULT_TIMEOUT_MS).describe("For every other command that names none."),
});
export type Config = z.infer<typeof Config>;
