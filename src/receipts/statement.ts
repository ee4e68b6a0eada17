import { z } from "zod";
import { Proof } from "./proof.ts";

export const STATEMENT_TYPE = "https://in-toto.io/Statement/v1";
export const PREDICATE_TYPE = "urn:waybill:receipt:v1";

const common = {
  at: z.number(),
  attempt: z.number(),
  /** The commit that the work is measured from. Null until a runner has pinned it. */
  base: z.string().nullable(),
  /** SHA-256 of waybill.json in the base. Where the base has none, a digest after `detected:` or `uncommitted:`. */
  configDigest: z.string().nullable(),
  tree: z.string().nullable(),
};

const StageFact = z.object({
  ...common,
  kind: z.literal("stage"),
  stage: z.string(),
  status: z.enum(["completed", "failed", "skipped"]),
  summary: z.string(),
  startedAt: z.number(),
  /** What a runner, or the server itself, saw happen. */
  observed: z.looseObject({ by: z.string() }).optional(),
  /** What a caller, an agent or a model claimed, which nobody observed. */
  claimed: z.looseObject({ by: z.string() }).optional(),
});

const PersonFact = z.object({
  ...common,
  kind: z.enum(["resume", "cancel", "accept"]),
  by: z.string(),
  reason: z.string().optional(),
  /** Marks a `cancel` as a person's rejection of an ended run. Released merge gates would refuse a new `kind`. */
  rejected: z.boolean().optional(),
});

const SealFact = z.object({
  ...common,
  kind: z.literal("seal"),
  goal: z.string(),
  status: z.enum(["completed", "needs_attention", "failed", "cancelled"]),
  verified: z.boolean(),
  acceptedBy: z.string().nullable(),
  /** The names of the runner tokens whose observations the run rests on. */
  runners: z.array(z.string()),
  reasons: z.array(z.string()),
  /** The folder that was checked. This and what follows are absent in a seal of release 0.1.0. */
  folder: z.string().nullish(),
  machine: z.string().nullish(),
  /** `remote`, `local`, or `caller` where the caller chose the base. */
  baseSource: z.string().nullish(),
  /** The tree that `acceptedBy` saw. It differs from `tree` where an acceptance carried over. */
  acceptedTree: z.string().nullish(),
  rejectedBy: z.string().nullish(),
  /** Absent in a seal of a release before 0.3.0. */
  proof: Proof.nullish(),
});

/** What one receipt says. */
export const Fact = z.discriminatedUnion("kind", [StageFact, PersonFact, SealFact]);
export type Fact = z.infer<typeof Fact>;
export type StageFact = z.infer<typeof StageFact>;
export type SealFact = z.infer<typeof SealFact>;

/** A receipt's place in its chain. `previous` is the SHA-256 of the payload before it. */
const Link = z.object({ runId: z.string(), index: z.number(), previous: z.string().nullable() });
export type Link = z.infer<typeof Link>;

export const Statement = z.object({
  _type: z.literal(STATEMENT_TYPE),
  subject: z.array(z.object({ name: z.string(), digest: z.record(z.string(), z.string()) })),
  predicateType: z.literal(PREDICATE_TYPE),
  predicate: z.intersection(Link, Fact),
});
export type Statement = z.infer<typeof Statement>;
