import { z } from "zod";
import { Job, JobResult } from "./jobs.ts";

export const RUNNER_PATH = "/api/runner";

/** A heartbeat is the text PING, which the platform answers without waking the checkout's object. */
export const PING = "ping";
export const PONG = "pong";
export const HEARTBEAT_MS = 10_000;
export const LEASE_MS = 30_000;

/** The close code that tells a runner not to dial again. */
export const DISMISSED = 4000;

export const Chunk = z.object({
  /** Unique within the run, so a chunk that is sent again is stored once. */
  id: z.string().max(200),
  commandId: z.string().max(200),
  label: z.string().max(300),
  stream: z.enum(["stdout", "stderr"]),
  text: z.string().max(200_000),
});
export type Chunk = z.infer<typeof Chunk>;

/** Output so far and, once the job is over, its result. `fence` is the lease's fencing token. */
export const RunnerMessage = z.object({
  jobId: z.string(),
  fence: z.number(),
  chunks: z.array(Chunk),
  result: JobResult.optional(),
});
export type RunnerMessage = z.infer<typeof RunnerMessage>;

export const ServerMessage = z.discriminatedUnion("type", [
  /** First on every connection. Whatever else the runner still holds is no longer wanted. */
  z.object({ type: z.literal("welcome"), jobIds: z.array(z.string()) }),
  /** `inherited`: a runner with another journal held this job, and may have run any of its commands. */
  z.object({ type: z.literal("lease"), job: Job, fence: z.number(), inherited: z.boolean() }),
  /** The job's result is stored, or the job is cancelled: stop it and forget it. */
  z.object({ type: z.literal("drop"), jobId: z.string() }),
]);
export type ServerMessage = z.infer<typeof ServerMessage>;
