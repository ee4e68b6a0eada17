import { z } from "zod";
import { filled, line, list, slug } from "../platform/limits.ts";
import { REQUIREMENTS } from "../receipts/proof.ts";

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

export const REPORT_FORMATS = ["junit", "jest", "go", "cargo"] as const;
export type ReportFormatName = (typeof REPORT_FORMATS)[number];

const Report = z.strictObject({
  format: z.enum(REPORT_FORMATS),
  path: inside.optional().describe("The file, or glob of files. Without it, the command's output is read."),
});

const Check = z
  .strictObject({
    name: slug,
    command: command.describe("Run by the shell at the root of a scratch worktree."),
    junit: inside.optional().describe("The JUnit XML file, or glob of files, that the command writes."),
    report: Report.optional().describe("Per-test results in another format."),
    timeoutMs: timeoutMs.optional(),
  })
  .refine(({ junit, report }) => !(junit && report), 'give "junit" or "report", not both');
export type Check = z.infer<typeof Check>;

export const AGENT_NAMES = ["claude", "codex", "gemini", "cursor"] as const;
export type AgentName = (typeof AGENT_NAMES)[number];

const AgentPreset = z
  .strictObject({
    use: z.enum(AGENT_NAMES),
    model: filled(line).optional(),
    args: list(line).optional().describe("Further arguments for the agent's program."),
    maxTokens: z.int().min(1).optional().describe("No attempt is begun once a run has used this many."),
    maxCostUsd: z.number().positive().optional().describe("The same for its cost, as the agent estimates it."),
  })
  .refine(({ use, maxCostUsd }) => !maxCostUsd || use === "claude", 'only claude reports a cost: use "maxTokens"')
  .refine(({ use, maxTokens }) => !maxTokens || use !== "cursor", "cursor reports no tokens, so they cannot be capped");
export type AgentPreset = z.infer<typeof AgentPreset>;

/** waybill.json: what may run in a repository, and what counts as passing. */
export const Config = z.strictObject({
  $schema: z.string().optional(),
  checks: list(Check, 20)
    .refine((checks) => new Set(checks.map(({ name }) => name)).size === checks.length, "two checks have one name")
    .default([])
    .describe("A run is verified only if all of these pass."),
  source: list(inside).optional().describe("Paths that may change freely. The base's tests judge changes to these."),
  protect: list(inside).default([]).describe("Tests, and whatever defines the checks. Outranks `source`."),
  unchecked: list(inside).optional().describe("Projects whose tests no check runs. A change to one is held."),
  knownFailures: list(filled(line)).optional().describe("Tests that may fail, for as long as they fail at the base."),
  require: z.enum(REQUIREMENTS).optional().describe("The level of proof that a change to code must reach."),
  proofBudgetMs: timeoutMs.optional().describe("Time for the proof. Without it, the larger of 30 s and 3× the checks."),
  shareSource: z.boolean().optional().describe("Lets diffs go to a server on another machine."),
  env: list(z.string().regex(/^\w+$/, "must be the name of a variable"))
    .optional()
    .describe("Variables that checks inherit although they can inject code or choose tests."),
  allow: list(command).default([]).describe("Commands a caller may run. * is one word; at the end, the rest."),
  setup: command.optional().describe("Installs dependencies. Skipped while the files that it read are unchanged."),
  copy: list(inside).default([]).describe("Ignored files or folders that the checks need."),
  dogfood: command.optional().describe("Uses the result as its user would."),
  agent: z
    .union(
      [command, AgentPreset],
      `must be a command, or such as {"use": "codex"} with one of ${AGENT_NAMES.join(", ")}`,
    )
    .optional()
    .describe("For autonomous runs: a preset, or a command that reads a brief on stdin."),
  agentTimeoutMs: timeoutMs.default(60 * MINUTE).describe("An agent that takes longer is stopped and tried later."),
  timeoutMs: timeoutMs.default(DEFAULT_TIMEOUT_MS).describe("For every other command that names none."),
});
export type Config = z.infer<typeof Config>;

/**
 * A configuration as a runner reported it. The server reads a few keys and hands the whole back untouched, with no
 * default added, since the runner compares it with its own and may know more or fewer keys than the server does.
 */
export type PinnedConfig = Pick<
  Config,
  "protect" | "allow" | "source" | "agent" | "dogfood" | "require" | "shareSource"
> & {
  checks: Pick<Check, "name" | "command">[];
};
const Readable = z.object({
  checks: z.array(z.object({ name: z.string(), command: z.string() })),
  protect: z.array(z.string()),
  allow: z.array(z.string()),
  source: z.array(z.string()).optional(),
  require: z.enum(REQUIREMENTS).optional(),
});
export const PinnedConfig = z.custom<PinnedConfig>((value) => Readable.safeParse(value).success);
