import { DurableObject } from "cloudflare:workers";
import type { Env } from "../platform/env.ts";
import { Problem, parse } from "../platform/errors.ts";
import { parseJson } from "../platform/limits.ts";
import { runIdOf } from "../protocol/jobs.ts";
import { DISMISSED, LEASE_MS, PING, PONG, RunnerMessage, type ServerMessage } from "../protocol/messages.ts";
import type { Want } from "./machine/advance.ts";
import { runObject } from "./objects.ts";
import { Queue } from "./queue.ts";

/** Who is at the other end of a socket. The Worker has authenticated it. */
export interface Runner {
  workspace: string;
  grantId: string;
  name: string;
  journal: string;
}

type Attachment = Runner & { connectedAt: number };

export const RUNNER_HEADER = "waybill-runner";

/** One per checkout: the runner's socket, which hibernates, around the checkout's queue. */
export class Checkout extends DurableObject<Env> {
  readonly #queue = new Queue(this.ctx.storage.kv);
  #alarmSet = false;

  constructor(ctx: DurableObjectState, env: Env) {
    super(ctx, env);
    ctx.setWebSocketAutoResponse(new WebSocketRequestResponsePair(PING, PONG));
  }

  #connection(): { socket: WebSocket; runner: Attachment; expires: number } | undefined {
    for (const socket of this.ctx.getWebSockets()) {
      const runner: Attachment | null = socket.deserializeAttachment();
      if (!runner || socket.readyState !== WebSocket.OPEN) continue;
      const heard = this.ctx.getWebSocketAutoResponseTimestamp(socket)?.getTime() ?? runner.connectedAt;
      return { socket, runner, expires: heard + LEASE_MS };
    }
    return undefined;
  }

  #hangUp(socket: WebSocket, code: number, reason: string): void {
    socket.serializeAttachment(null);
    socket.close(code, reason.slice(0, 100));
  }

  #tell(messages: (journal: string | null) => ServerMessage[]): void {
    const connection = this.#connection();
    for (const message of messages(connection?.runner.journal ?? null))
      connection?.socket.send(JSON.stringify(message));
    // Only a lease needs watching, so an idle runner never wakes this object.
    if (connection && !this.#alarmSet && this.#queue.hasLeases) {
      this.#alarmSet = true;
      this.ctx.storage.setAlarm(Math.max(connection.expires, Date.now() + 1));
    }
  }

  override fetch(request: Request): Response {
    const runner: Runner = JSON.parse(request.headers.get(RUNNER_HEADER) ?? "");
    const earlier = this.#connection();
    if (earlier && earlier.runner.journal !== runner.journal && this.online()) {
      const message = "Another runner is connected under this checkout's name. Stop it, or pass --name.";
      return Response.json({ error: { code: "conflict", message } }, { status: 409 });
    }
    if (earlier) this.#hangUp(earlier.socket, 1001, "A newer connection took over.");
    const { 0: client, 1: server } = new WebSocketPair();
    this.ctx.acceptWebSocket(server);
    server.serializeAttachment({ ...runner, connectedAt: Date.now() } satisfies Attachment);
    this.#tell(() => this.#queue.connect(runner.journal));
    return new Response(null, { status: 101, webSocket: client });
  }

  online(): boolean {
    return (this.#connection()?.expires ?? 0) > Date.now();
  }

  want(want: Want): void {
    this.#tell((journal) => this.#queue.want(want, journal));
  }

  dismiss(grantId: string): void {
    const connection = this.#connection();
    if (connection?.runner.grantId !== grantId) return;
    this.#hangUp(connection.socket, DISMISSED, "This runner's token was revoked.");
    this.#queue.expire();
  }

  override async webSocketMessage(socket: WebSocket, data: string | ArrayBuffer): Promise<void> {
    const runner: Attachment | null = socket.deserializeAttachment();
    if (!runner) return;
    try {
      const { jobId, fence, chunks, result } = parse(RunnerMessage, parseJson(String(data)), "runner message");
      if (!this.#queue.holdsLease(jobId, fence)) return;
      const run = runObject(this.env, runner.workspace, runIdOf(jobId));
      const want = await run.report(chunks, result && { type: "reported", jobId, runner: runner.name, result });
      if (want) this.want(want);
    } catch (error) {
      // Nothing was acknowledged, so the runner sends it all again when it dials back.
      console.error("a runner's message could not be handled", error);
      if (error instanceof Problem) this.#hangUp(socket, DISMISSED, error.message);
      else this.#hangUp(socket, 1011, "Try again.");
    }
  }

  override webSocketClose(socket: WebSocket): void {
    if (socket.deserializeAttachment()) this.#hangUp(socket, 1000, "");
  }

  override alarm(): void {
    this.#alarmSet = false;
    const connection = this.#connection();
    if (!this.online()) {
      if (connection) this.#hangUp(connection.socket, 1001, "No heartbeat.");
      this.#queue.expire();
    }
    this.#tell(() => []);
  }
}
