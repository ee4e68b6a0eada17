import { DurableObject } from "cloudflare:workers";
import { endOf } from "../platform/caller.ts";
import { Problem, parse } from "../platform/errors.ts";
import { parseJson } from "../platform/limits.ts";
import type { Env } from "../platform/worker/env.ts";
import { logFault } from "../platform/worker/faults.ts";
import { runIdOf } from "../protocol/jobs.ts";
import {
  DISMISSED,
  LEASE_MS,
  Located,
  PING,
  PONG,
  RunnerMessage,
  type ServerMessage,
  Stopped,
} from "../protocol/messages.ts";
import { PROTOCOL } from "../protocol/versions.ts";
import type { DesiredState } from "./machine/advance.ts";
import { runObject } from "./objects.ts";
import { type OutgoingMessage, Queue, type SeatedRunner, STANDING } from "./queue.ts";
import { maskCommands, withSecrets } from "./secrets.ts";

/** The runner at the other end of a WebSocket. The Worker has authenticated it. */
export interface ConnectedRunner extends SeatedRunner {
  workspace: string;
  checkout: string;
  grantId: string;
  name: string;
  machine?: string;
  /** When its token expires. */
  expiresAt?: number | null;
}

interface Connection {
  socket: WebSocket;
  runner: ConnectedRunner;
  expires: number;
}

/** The result of asking the standing runner about a path: the root of its worktree, or why there is none. */
export type Location = { folder: string } | { why: "offline" | "outdated" | "silent" | "elsewhere" };

/** The header that carries a `ConnectedRunner`, as URI-encoded JSON since a path may not be a valid header value. */
export const RUNNER_HEADER = "waybill-runner";
export const NAME_TAKEN = "Another runner is connected under this checkout's name. Stop it, or pass --name.";

const LOCATE_MS = 3000;

/** The Durable Object of one checkout. It holds the job queue and the runners' hibernating WebSockets. */
export class Checkout extends DurableObject<Env> {
  readonly #queue = new Queue(this.ctx.storage.kv);
  /** Each run's last message that is being passed on. Calls through different stubs could overtake one another. */
  readonly #passing = new Map<string, Promise<void>>();
  /** The sockets of which a message was lost, so that their later ones must wait for it to be sent again. */
  readonly #broken = new WeakSet<WebSocket>();
  readonly #locating = new Map<string, (location: Location) => void>();
  #alarm = Number.POSITIVE_INFINITY;

  constructor(ctx: DurableObjectState, env: Env) {
    super(ctx, env);
    ctx.setWebSocketAutoResponse(new WebSocketRequestResponsePair(PING, PONG));
  }

  #connections(): Connection[] {
    return this.ctx.getWebSockets().flatMap((socket) => {
      const runner: (ConnectedRunner & { connectedAt: number }) | null = socket.deserializeAttachment();
      if (!runner || socket.readyState !== WebSocket.OPEN) return [];
      if (this.#turnAwayIfExpired(socket, runner)) return [];
      const heard = this.ctx.getWebSocketAutoResponseTimestamp(socket)?.getTime() ?? runner.connectedAt;
      return [{ socket, runner, expires: heard + LEASE_MS }];
    });
  }

  #turnAwayIfExpired(socket: WebSocket, { expiresAt = null }: ConnectedRunner): boolean {
    const hasExpired = endOf({ expiresAt }) !== null;
    if (hasExpired) this.#hangUp(socket, DISMISSED, "This runner's token has expired.");
    return hasExpired;
  }

  #at(seat: string): Connection | undefined {
    return this.#connections().find(({ runner }) => runner.seat === seat);
  }

  #hangUp(socket: WebSocket, code: number, reason: string): void {
    socket.serializeAttachment(null);
    socket.close(code, reason.slice(0, 100));
  }

  #tell(decide: (runners: ConnectedRunner[]) => OutgoingMessage[]): void {
    const connections = this.#connections();
    for (const { seat, message } of decide(connections.map(({ runner }) => runner))) {
      const { socket, runner } = connections.find(({ runner }) => runner.seat === seat) ?? {};
      const greeting = message.type === "welcome" && { protocol: PROTOCOL, checkout: runner?.checkout };
      const job = message.type === "lease" && { job: withSecrets(this.env, runIdOf(message.job.id), message.job) };
      socket?.send(JSON.stringify({ ...message, ...greeting, ...job }));
    }
    // Set an alarm only for a lease's expiry, so that an idle runner never wakes this object.
    const next = Math.min(...this.#deadlines().values());
    if (next >= this.#alarm) return;
    this.#alarm = next;
    this.ctx.storage.setAlarm(Math.max(next, Date.now()) + 1);
  }

  /** When each seat's leases expire. One with no socket, as after a restart, gets `LEASE_MS` from when that is seen. */
  #deadlines(): Map<string, number> {
    const { kv } = this.ctx.storage;
    const before = kv.get<Map<string, number>>("missed") ?? new Map<string, number>();
    const deadlines = new Map<string, number>();
    const missed = new Map<string, number>();
    for (const seat of this.#queue.holders) {
      const connection = this.#at(seat);
      const deadline = connection?.expires ?? before.get(seat) ?? Date.now() + LEASE_MS;
      deadlines.set(seat, deadline);
      if (!connection) missed.set(seat, deadline);
    }
    if (missed.size || before.size) kv.put("missed", missed);
    return deadlines;
  }

  override fetch(request: Request): Response {
    const runner: ConnectedRunner = JSON.parse(decodeURIComponent(request.headers.get(RUNNER_HEADER) ?? ""));
    const { seat, journal } = runner;
    const earlier = this.#at(seat);
    if (earlier && earlier.runner.journal !== journal && earlier.expires > Date.now()) {
      if (seat === STANDING || this.#queue.holders.includes(seat)) {
        const message = seat === STANDING ? NAME_TAKEN : `Another runner is working on ${seat}. Wait for it.`;
        return Response.json({ error: { code: "conflict", message } }, { status: 409 });
      }
      this.#hangUp(earlier.socket, DISMISSED, "A newer runner serves this run.");
    } else if (earlier) this.#hangUp(earlier.socket, 1001, "A newer connection took over.");
    const { 0: client, 1: server } = new WebSocketPair();
    this.ctx.acceptWebSocket(server);
    server.serializeAttachment({ ...runner, connectedAt: Date.now() });
    this.#tell((runners) => this.#queue.connect(runner, runners));
    return new Response(null, { status: 101, webSocket: client });
  }

  /** The runners that are online. */
  runners(): ConnectedRunner[] {
    return this.#connections().flatMap(({ runner, expires }) => (expires > Date.now() ? [runner] : []));
  }

  stalled(): ReturnType<Queue["stalled"]> {
    return this.#queue.stalled(this.runners());
  }

  update(desired: DesiredState) {
    this.#tell((runners) => this.#queue.update(desired, runners));
    return this.#queue.fateOf(desired);
  }

  /** Passes a cancel on at once, and says whether the runner that had the job is here to report on it. */
  stop(desired: DesiredState) {
    const updated = this.update(desired);
    const holders = this.#queue.holdersOfStopped(desired.stoppedJob as string) ?? [];
    const isHolder = ({ journal, protocol }: ConnectedRunner) => protocol >= 4 && holders.includes(journal);
    return { ...updated, willReport: this.runners().some(isHolder) };
  }

  async locate(path: string): Promise<Location> {
    const connection = this.#at(STANDING);
    if (!connection || connection.expires <= Date.now()) return { why: "offline" };
    if (connection.runner.protocol < 2) return { why: "outdated" };
    if (connection.runner.path === path) return { folder: path };
    const id = crypto.randomUUID();
    const answered = new Promise<Location>((resolve) => this.#locating.set(id, resolve));
    connection.socket.send(JSON.stringify({ type: "locate", id, path } satisfies ServerMessage));
    const timer = setTimeout(() => this.#locating.get(id)?.({ why: "silent" }), LOCATE_MS);
    return answered.finally(() => {
      clearTimeout(timer);
      this.#locating.delete(id);
    });
  }

  dismiss(grantId: string): void {
    const revoked = this.#connections().filter(({ runner }) => runner.grantId === grantId);
    for (const { socket } of revoked) this.#hangUp(socket, DISMISSED, "This runner's token was revoked or replaced.");
    for (const { runner } of revoked) this.#tell((runners) => this.#queue.expire(runner.seat, runners));
  }

  async #takeReport(runner: ConnectedRunner, { jobId, fence, chunks, leftFolder, result }: RunnerMessage) {
    if (!this.#queue.holdsLease(jobId, fence)) return;
    if (leftFolder && !result) this.#tell((runners) => this.#queue.leaveFolder(jobId, runners));
    const event = { type: "reported", jobId, runner: runner.name, workedMs: this.#queue.leasedForMs(jobId) } as const;
    const run = runObject(this.env, runner.workspace, runIdOf(jobId));
    const desired = await run.report(chunks, result && { ...event, result: maskCommands(result) });
    if (desired) this.update(desired);
  }

  async #takeStop(runner: ConnectedRunner, { stopped: jobId, chunks, commands }: Stopped) {
    if (!this.#queue.holdersOfStopped(jobId)?.includes(runner.journal)) return;
    const knowsAll = this.#queue.isSoleHolderOfStopped(jobId, runner.journal);
    const event = commands && knowsAll ? { jobId, commands: maskCommands(commands) } : undefined;
    await runObject(this.env, runner.workspace, runIdOf(jobId)).reportStop(
      chunks,
      event && { type: "stopped", ...event },
    );
  }

  /** Hangs up on a runner whose message was not handled. It was not acknowledged, so it is sent again. */
  #fail(socket: WebSocket, error: unknown): void {
    logFault("a runner's message could not be handled", error);
    this.#broken.add(socket);
    if (socket.readyState !== WebSocket.OPEN) return;
    if (error instanceof Problem) this.#hangUp(socket, DISMISSED, error.message);
    else this.#hangUp(socket, 1011, "Try again.");
  }

  async #inOrder(socket: WebSocket, jobId: string, take: () => Promise<void>): Promise<void> {
    const runId = runIdOf(jobId);
    const passing = Promise.resolve(this.#passing.get(runId))
      .then(() => (this.#broken.has(socket) ? undefined : take()))
      .catch((error) => this.#fail(socket, error));
    this.#passing.set(runId, passing);
    await passing;
    if (this.#passing.get(runId) === passing) this.#passing.delete(runId);
  }

  override async webSocketMessage(socket: WebSocket, data: string | ArrayBuffer): Promise<void> {
    const runner: ConnectedRunner | null = socket.deserializeAttachment();
    if (!runner || this.#turnAwayIfExpired(socket, runner)) return;
    try {
      const message = parseJson(String(data));
      const { located, folder } = Located.safeParse(message).data ?? {};
      if (located) return this.#locating.get(located)?.(folder ? { folder } : { why: "elsewhere" });
      const { data: stop } = Stopped.safeParse(message);
      if (stop) return await this.#inOrder(socket, stop.stopped, () => this.#takeStop(runner, stop));
      const report = parse(RunnerMessage, message, "runner message");
      await this.#inOrder(socket, report.jobId, () => this.#takeReport(runner, report));
    } catch (error) {
      this.#fail(socket, error);
    }
  }

  override webSocketClose(socket: WebSocket): void {
    if (socket.deserializeAttachment()) this.#hangUp(socket, 1000, "");
    this.#tell(() => []);
  }

  override alarm(): void {
    this.#alarm = Number.POSITIVE_INFINITY;
    const gone = [...this.#deadlines()].filter(([, deadline]) => deadline <= Date.now()).map(([seat]) => seat);
    for (const { socket, runner } of this.#connections()) {
      if (gone.includes(runner.seat)) this.#hangUp(socket, 1001, "No heartbeat.");
    }
    this.#tell((runners) => gone.flatMap((seat) => this.#queue.expire(seat, runners)));
  }
}
