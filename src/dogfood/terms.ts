import { and, eq, sql } from "drizzle-orm";
import { z } from "zod";
import { type Actor, commitWithAudit } from "../auth/audit.ts";
import { Problem } from "../platform/errors.ts";
import { slug } from "../platform/limits.ts";
import { cacheOf } from "../platform/worker/cache.ts";
import type { Scope } from "../platform/worker/database.ts";
import { Floors, SEVERITIES, score } from "../protocol/rubric.ts";
import { dogfoodTerms } from "./tables.ts";

const DEFAULT_THRESHOLD = 3.5;
const MOST_OWN_TERMS = 50;

/**
 * The loop type of runs that name none. A failed run is everyday work, so the regression gate ignores this loop until
 * it is given a threshold.
 */
export const DELIVERY_LOOP = "delivery";

const BUILT_IN_LOOPS = [
  ...["weekly_reset", "pre_delegation", "company_search"].map((name) => ({ name, threshold: DEFAULT_THRESHOLD })),
  { name: DELIVERY_LOOP },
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

export interface Loop {
  name: string;
  /** Null if the gate ignores the loop. */
  threshold: number | null;
  floors: Floors;
  blockOn: (typeof SEVERITIES)[number] | null;
  /** Whether a score counts only if it is not the author's own. */
  independent: boolean;
}

const loopOf = ({
  name,
  threshold,
  floors,
  blockOn,
  independent,
}: Partial<typeof dogfoodTerms.$inferSelect> & { name: string }): Loop => ({
  name,
  threshold: threshold ?? null,
  floors: floors ?? {},
  blockOn: blockOn ?? null,
  independent: independent ?? false,
});

export interface Terms {
  loops: Loop[];
  layers: string[];
}

export const termsOf = (scope: Scope) =>
  cacheOf(scope).get("terms", async (): Promise<Terms> => {
    const own = await scope.db.select().from(dogfoodTerms).where(eq(dogfoodTerms.workspace, scope.workspace));
    const loops = [...BUILT_IN_LOOPS, ...own.filter(({ kind }) => kind === "loop")].map(loopOf);
    const ownLayers = own.filter(({ kind }) => kind === "layer").map(({ name }) => name);
    return {
      loops: [...new Map(loops.map((loop) => [loop.name, loop])).values()],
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

/** A loop or a layer to add, or a loop's settings to change. A setting that is not given stays as it is. */
export const NewTerm = z.object({
  kind: z.enum(["loop", "layer"]),
  name: slug.toLowerCase(),
  threshold: score.nullable().optional(),
  floors: Floors.optional(),
  blockOn: z.enum(SEVERITIES).nullable().optional(),
  independent: z.boolean().optional(),
});

export async function addTerm(actor: Actor, { kind, name, ...given }: z.infer<typeof NewTerm>) {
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
  const settings = kind === "loop" ? given : { threshold: null };
  const { threshold = DEFAULT_THRESHOLD } = settings;
  const upsert = db
    .insert(dogfoodTerms)
    .values({ workspace, kind, name, ...settings, threshold })
    .onConflictDoUpdate({
      target: [dogfoodTerms.workspace, dogfoodTerms.kind, dogfoodTerms.name],
      set: {
        ...settings,
        threshold: settings.threshold === undefined ? sql`coalesce(threshold, ${threshold})` : threshold,
        floors: sql`json_patch(coalesce(floors, '{}'), ${JSON.stringify(given.floors ?? {})})`,
      },
    });
  const changes = Object.entries(given).flatMap(([setting, value]) =>
    value === undefined ? [] : `${setting} ${JSON.stringify(value)}`,
  );
  await commitWithAudit(actor, `${kind}.set`, changes.length ? `${name} (${changes.join(", ")})` : name, upsert);
}
