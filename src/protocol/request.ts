import { z } from "zod";
import { filled, line, list, name, slug, text } from "../platform/limits.ts";
import { Origin } from "./calls/record.ts";
import { Command, MOST_COMMANDS, Plan, ResearchFinding } from "./work.ts";

/** The size limit on one call's input to a run, needed because a run's whole state is stored as one value. */
export const MOST_INPUT_BYTES = 128 * 1024;

export const Commands = list(Command, MOST_COMMANDS);

export const RunRequest = z.object({
  goal: filled(line),
  mode: z
    .enum(["commands", "guided", "autonomous"])
    .default("commands")
    .describe("Who implements: the call's commands, you, or the repository's agent"),
  cwd: line.min(1).optional().describe("Absolute path of the folder you work in. Always pass it"),
  checkout: slug.optional(),
  base: name.optional().describe("For a stacked branch: the ref to compare with"),
  quick: z.boolean().optional().describe("Skip the proof"),
  maxAttempts: z.int().min(1).max(10).default(3),
  timeBudgetSeconds: z.int().min(1).default(7200),
  autoRecordLearning: z.boolean().default(true),
  saveSessionNote: z.boolean().default(true),
  learnings: list(filled(line), 20).default([]),
  research: z
    .object({
      target: line.optional(),
      description: line.optional(),
      webEnrich: z.boolean().optional(),
      projectContext: text.optional(),
      findings: list(ResearchFinding).optional(),
    })
    .optional(),
  plan: Plan.optional(),
  implementation: z.object({ stopOnFailure: z.boolean().default(true), commands: Commands.default([]) }).optional(),
  dogfood: z
    .object({
      scenarioId: name,
      prompt: text,
      loopType: name.optional(),
      toolName: name.optional(),
      toolArgs: z.record(z.string(), z.unknown()).optional(),
      output: text.optional(),
      userRole: name.optional(),
      packetVersionUsed: name.optional(),
      packetType: name.optional(),
      attachedInputs: list(line).optional(),
    })
    .optional(),
});
export type RunRequest = z.infer<typeof RunRequest>;

/** What `waybill check` asks for: a run with a goal alone. Sending it again waits for the same run. */
export const CheckRequest = RunRequest.pick({ goal: true, base: true, quick: true }).extend({
  fresh: z.boolean().optional(),
  origin: Origin.optional().catch(undefined),
  checkout: slug,
  cwd: line.min(1),
  key: z.string().regex(/^check_\w{16,64}$/),
  waitSeconds: z.number().min(0).max(60),
});
export type CheckRequest = z.infer<typeof CheckRequest>;
