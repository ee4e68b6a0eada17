import { z } from "zod";
import { line, name, slug } from "../platform/limits.ts";
import { CommandResult } from "./evidence.ts";
import { Job, JobResult } from "./jobs.ts";

export const RUNNER_PATH = "/api/runner";

/** What a runner says of itself when it connects, as the query of its request. */
export const Hello = z.object({
  /** The preferred name for its checkout. With `named`, no other name will do. */
  checkout: slug,
  named: z.stringbool().optional(),
  journal: slug,
  protocol: z.coerce.number().int().min(1).default(1),
  machine: name.optional(),
  path: line.min(1).optional(),
  /** A dedicated runner, which serves one run, gives the run's id or, before the run exists, its idempotency key. */
  run: name.optional(),
  key: name.optional(),
});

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
  /** The output. An empty text marks where live streaming stops; the rest is sent when the command ends. */
  text: z.string().max(200_000),
});
export type Chunk = z.infer<typeof Chunk>;

/** Output so far and, once the job is over, its result. `fence` is the lease's fencing token. */
export const RunnerMessage = z.object({
  jobId: z.string(),
  fence: z.number(),
  chunks: z.array(Chunk),
  /** The job has its snapshot, and needs the folder no more. */
  leftFolder: z.boolean().optional(),
  result: JobResult.optional(),
});
export type RunnerMessage = z.infer<typeof RunnerMessage>;

/**
 * A runner's last word on a job that was taken from it before it reported a result. It may take several messages. The
 * last has `commands`: those of the caller's that ended.
 */
export const Stopped = z.object({
  stopped: z.string(),
  chunks: z.array(Chunk),
  commands: z.array(CommandResult).optional(),
});
export type Stopped = z.infer<typeof Stopped>;

/** The answer to `locate`: the root of the worktree that holds the path, or null if the runner does not serve it. */
export const Located = z.object({ located: z.string(), folder: z.string().nullable() });
export type Located = z.infer<typeof Located>;

export const ServerMessage = z.discriminatedUnion("type", [
  /** The first message on every connection. The runner drops any job of its own that `jobIds` does not list. */
  z.object({
    type: z.literal("welcome"),
    jobIds: z.array(z.string()),
    protocol: z.number().optional(),
    checkout: z.string().optional(),
  }),
  /** `inherited`: a runner with another journal held this job, and may have run any of its commands. */
  z.object({ type: z.literal("lease"), job: Job, fence: z.number(), inherited: z.boolean() }),
  /** The job's result is stored, or the job is cancelled: stop it and forget it. `cancelled` asks for `Stopped`. */
  z.object({ type: z.literal("drop"), jobId: z.string(), cancelled: z.boolean().optional() }),
  /** Asks which of the runner's worktrees holds `path`. Needs protocol 2. */
  z.object({ type: z.literal("locate"), id: z.string(), path: z.string() }),
]);
export type ServerMessage = z.infer<typeof ServerMessage>;
