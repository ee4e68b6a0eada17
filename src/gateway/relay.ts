import { duration } from "../platform/text.ts";
import { TOO_LARGE } from "../protocol/gateway.ts";
import { EventSplitter, isTooLarge, writeEvent } from "./events.ts";
import type { Exchange } from "./exchange.ts";

const WAIT_FOR_A_PERSON_MS = 15 * 60_000;

/** Aborts a request when the server has been silent for too long. The timer restarts whenever it sends anything. */
export class IdleTimeout {
  readonly #abort = new AbortController();
  readonly signal = this.#abort.signal;
  #timer: ReturnType<typeof setTimeout> | null = null;
  #ranOutAfter: number | null = null;

  /** Restarts the timer to fire after `ms`. Null turns it off. */
  reset(ms: number | null): void {
    clearTimeout(this.#timer);
    if (ms === null) return;
    this.#timer = setTimeout(() => {
      this.#ranOutAfter = ms;
      this.#abort.abort();
    }, ms);
  }

  abort(): void {
    this.reset(null);
    this.#abort.abort();
  }

  /** The failure message if this timeout fired, and otherwise null. */
  get reason(): string | null {
    return this.#ranOutAfter === null ? null : `was silent for ${duration(this.#ranOutAfter)}`;
  }
}

/** Passes an event stream on, event by event. If it ends before its answer, an error takes the answer's place. */
export function relayEvents(
  source: ReadableStream<Uint8Array>,
  exchange: Exchange,
  timeout: IdleTimeout,
  { listening }: { listening: boolean },
): ReadableStream<Uint8Array> {
  const reader = source.getReader();
  const splitter = new EventSplitter();
  const encoder = new TextEncoder();
  let resumable = false;

  /** The next text for the client, or null at the end. If the stream fails, rejects with the reason. */
  async function next(): Promise<string | null> {
    const { timeoutMs } = exchange.upstream;
    timeout.reset(
      exchange.waiting && !listening ? Math.max(timeoutMs, exchange.askedClient ? WAIT_FOR_A_PERSON_MS : 0) : null,
    );
    const { done, value } = await reader.read().catch(() => Promise.reject(timeout.reason ?? "cut its stream"));
    timeout.reset(null);
    // A server that numbers its events may close on purpose, for the client to resume.
    if (done)
      return exchange.waiting && !resumable && !listening ? Promise.reject("ended its stream without an answer") : null;
    let text = "";
    for (const event of splitter.push(value)) {
      resumable ||= event.fields.some((field) => field.startsWith("id:"));
      const isMessage =
        event.data?.trim() && !event.fields.some((field) => /^event: ?(?!message$| message$)/.test(field));
      text += writeEvent(isMessage ? { ...event, data: await exchange.relayMessage(event.data as string) } : event);
    }
    return text || next();
  }

  return new ReadableStream({
    async pull(controller) {
      try {
        const text = await next();
        if (text !== null) return controller.enqueue(encoder.encode(text));
        await exchange.abandon();
      } catch (cause) {
        timeout.abort();
        const what =
          typeof cause === "string" ? cause : isTooLarge(cause) ? TOO_LARGE : "sent something that is not MCP";
        if (exchange.waiting)
          controller.enqueue(encoder.encode(writeEvent({ fields: [], data: await exchange.fail(what, "unknown") })));
      }
      controller.close();
    },
    async cancel() {
      const abandoned = exchange.abandon();
      timeout.abort();
      await abandoned;
    },
  });
}
