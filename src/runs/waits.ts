import type { Env } from "../platform/worker/env.ts";
import type { RunListing } from "../protocol/view.ts";
import { checkoutObject } from "./objects.ts";

type Listed = Pick<RunListing, "runId" | "status" | "checkout">;

const SUMMARIES = { runner: "Waiting for a runner.", turn: "Queued behind other runs in its checkout." };

/** Finds which `running` runs are really waiting for a runner or their turn, by asking their checkouts. */
export async function waitsOf({ env, workspace }: { env: Env; workspace: string }, runs: Listed[]) {
  const running = runs.filter(({ status }) => status === "running");
  const checkouts = new Set(running.flatMap(({ checkout }) => checkout ?? []));
  const stalled = await Promise.all([...checkouts].map((name) => checkoutObject(env, workspace, name).stalled()));
  return new Map(
    running.flatMap(({ runId }) => {
      const waitingFor = stalled.map((waits) => waits[runId]).find(Boolean);
      return waitingFor ? [[runId, { waitingFor, summary: SUMMARIES[waitingFor] }] as const] : [];
    }),
  );
}
