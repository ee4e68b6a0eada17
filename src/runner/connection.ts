import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import WebSocket from "ws";
import { refusalIn } from "../local/http.ts";
import { Problem } from "../platform/errors.ts";
import {
  DISMISSED,
  HEARTBEAT_MS,
  LEASE_MS,
  type Located,
  PING,
  PONG,
  type RunnerMessage,
  ServerMessage,
  type Stopped,
} from "../protocol/messages.ts";

/** A runner's WebSocket to the server. It reconnects for as long as the server might come back. */
export class Connection {
  #socket: WebSocket | undefined;

  constructor(
    private readonly url: () => string,
    private readonly token: string,
    private readonly log: (line: string) => void,
  ) {}

  /** Sends a message if connected. A lost one is sent again from the journal when its job is next leased. */
  send(message: RunnerMessage | Stopped | Located): void {
    if (this.#socket?.readyState === WebSocket.OPEN) this.#socket.send(JSON.stringify(message));
  }

  /** Resolves once what was sent has left this process, or the connection is lost. */
  async drained(): Promise<void> {
    while (this.#socket?.readyState === WebSocket.OPEN && this.#socket.bufferedAmount > 0) await sleep(20);
  }

  /** Stays connected and passes messages to `receive`. Ends only by throwing, when the server refuses this runner. */
  async keep(receive: (message: ServerMessage) => void): Promise<never> {
    for (let failures = 0; ; failures++) {
      const { opened, reason } = await this.#dial(receive);
      if (opened) failures = 0;
      if (failures === 0) this.log(`Not connected (${reason}). Trying again until the server is back.`);
      await sleep(Math.min(100 * 2 ** failures, 1500) * (0.5 + Math.random() / 2));
    }
  }

  #dial(receive: (message: ServerMessage) => void): Promise<{ opened: boolean; reason: string }> {
    return new Promise((resolve, reject) => {
      const headers = { authorization: `Bearer ${this.token}` };
      // Compression works in the background, where a cancel would wait while the next command starts.
      const socket = new WebSocket(this.url(), { headers, handshakeTimeout: HEARTBEAT_MS, perMessageDeflate: false });
      this.#socket = socket;
      let opened = false;
      let reason = "the connection closed";
      let heard = Date.now();
      const heartbeat = setInterval(() => {
        if (Date.now() - heard > LEASE_MS) socket.terminate();
        else if (socket.readyState === WebSocket.OPEN) socket.send(PING);
      }, HEARTBEAT_MS);
      socket.on("open", () => {
        opened = true;
      });
      socket.on("message", (data) => {
        heard = Date.now();
        if (String(data) === PONG) return;
        const message = ServerMessage.safeParse(JSON.parse(String(data)));
        try {
          if (message.success) receive(message.data);
          else throw new Problem("conflict", "The server sent a job that this runner does not know. Upgrade waybill.");
        } catch (error) {
          reject(error);
        }
      });
      socket.on("unexpected-response", async (_, response) => {
        const status = response.statusCode ?? 500;
        const refusal = refusalIn(status, await text(response).catch(() => ""));
        if (status < 500 && status !== 429) reject(refusal);
        reason = refusal.message;
        socket.terminate();
      });
      socket.on("error", (error: NodeJS.ErrnoException) => {
        reason = error.code ?? reason;
      });
      socket.on("close", (code, why) => {
        clearInterval(heartbeat);
        if (code === DISMISSED) reject(new Problem("forbidden", String(why)));
        else resolve({ opened, reason });
      });
    });
  }
}
