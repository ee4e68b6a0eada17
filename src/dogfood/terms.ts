import { and, eq } from "drizzle-orm";
import { z } from "zod";
import { type Actor, commitWithAudit } from "../auth/audit.ts";
import { Problem } from "../platform/errors.ts";
import { slug } from "../platform/limits.ts";
import { cacheOf } from "../platform/worker/cache.ts";
import type { Scope } from "../platform/worker/database.ts";
import { score } from "../protocol/rubric.ts";
import { dogfoodTerms } from "./tables.ts";

const DEFAULT_THRESHOLD = 3.5;
const MOST_OWN_TERMS = 50;

/**
 * The loop type of runs that name none. A failed run is everyday work, so the regression gate ignores this loop until
 * it is given a threshold.
 */
export const DELIVERY_LOOP = "delivery";

const BUILT_IN_LOOPS: [string, number | null][] = [
  ["weekly_reset", DEFAULT_THRESHOLD],
  ["pre_delegation", DEFAULT_THRESHOLD],
  ["company_search", DEFAULT_THRESHOLD],
  [DELIVERY_LOOP, null],
];

const BUILT_IN_LAYERS = [
  "ingestion",
  "canonicalization",
  "change_detection",
  "contradiction",
  "suppression",
  "packet_construction",
  "artifact_rendering",
  "trace_lineage",
  "provider_bus",
  "role_overlay",
  "ux_explanation",
];

export interface Terms {
  loops: { name: string; threshold: number | null }[];
  layers: string[];
}

export const termsOf = (scope: Scope) =>
  cacheOf(scope).get("terms", async (): Promise<Terms> => {
    const own = await scope.db.select().from(dogfoodTerms).where(eq(dogfoodTerms.workspace, scope.workspace));
    const ownLoops = own.filter(({ kind }) => kind === "loop").map(({ name, threshold }) => [name, threshold] as const);
    const ownLayers = own.filter(({ kind }) => kind === "layer").map(({ name }) => name);
    return {
      loops: Array.from(new Map([...BUILT_IN_LOOPS, ...ownLoops]), ([name, threshold]) => ({ name, threshold })),
      layers: [...new Set([...BUILT_IN_LAYERS, ...ownLayers])],
    };
  });

/** Returns a loop type or layer in its known spelling, or throws an error that lists the known ones. */
export async function knownTerm(scope: Scope, kind: "loop" | "layer", field: string, given: string): Promise<string> {
  const { loops, layers } = await termsOf(scope);
  const known = kind === "loop" ? loops.map(({ name }) => name) : layers;
  if (known.includes(given.toLowerCase())) return given.toLowerCase();
  const how = kind === "loop" ? "waybill loops add" : "waybill loops add-layer";
  throw new Problem(
    "invalid",
    `${field}: "${given}" is unknown. Use one of ${known.join(", ")}; a person can \`${how}\`.`,
  );
}

export const NewTerm = z.object({
  kind: z.enum(["loop", "layer"]),
  name: slug.toLowerCase(),
  threshold: score.optional(),
});

export async function addTerm(actor: Actor, { kind, name, threshold = DEFAULT_THRESHOLD }: z.infer<typeof NewTerm>) {
  const { db, workspace } = actor;
  const { loops, layers } = await termsOf(actor);
  const isNew = !(kind === "loop" ? loops.some((loop) => loop.name === name) : layers.includes(name));
  if (
    isNew &&
    (await db.$count(dogfoodTerms, and(eq(dogfoodTerms.workspace, workspace), eq(dogfoodTerms.kind, kind)))) >=
      MOST_OWN_TERMS
  ) {
    throw new Problem("invalid", `A workspace is limited to ${MOST_OWN_TERMS} ${kind}s of its own.`);
  }
  const set = { threshold: kind === "loop" ? threshold : null };
  const upsert = db
    .insert(dogfoodTerms)
    .values({ workspace, kind, name, ...set })
    .onConflictDoUpdate({ target: [dogfoodTerms.workspace, dogfoodTerms.kind, dogfoodTerms.name], set });
  await commitWithAudit(actor, `${kind}.set`, kind === "loop" ? `${name} (threshold ${threshold})` : name, upsert);
}
