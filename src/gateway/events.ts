import { Problem } from "../platform/errors.ts";
import { MOST_MESSAGE_BYTES, TOO_LARGE } from "../protocol/gateway.ts";

export const isTooLarge = (error: unknown) => error instanceof Problem && error.code === "too_large";

export interface ServerEvent {
  /** Every line other than the data, comments included. */
  fields: string[];
  data: string | null;
}

/** Splits a stream of server-sent events as it arrives. Only the event in progress is held. */
export class EventSplitter {
  readonly #decoder = new TextDecoder();
  #line = "";
  #afterReturn = false;
  #event: ServerEvent = { fields: [], data: null };
  #size = 0;

  push(bytes: Uint8Array): ServerEvent[] {
    const text = this.#decoder.decode(bytes, { stream: true });
    if (text === "") return [];
    const [first = "", ...rest] = (this.#afterReturn ? text.replace(/^\n/, "") : text).split(/\r\n|\n|\r/);
    this.#afterReturn = text.endsWith("\r");
    const lines = [this.#line + first, ...rest];
    this.#line = lines.pop() ?? "";
    this.#size += bytes.length;
    if (this.#size > MOST_MESSAGE_BYTES) throw new Problem("too_large", TOO_LARGE);
    const events: ServerEvent[] = [];
    for (const line of lines) {
      const event = this.#event;
      if (line.startsWith("data:"))
        event.data = (event.data === null ? "" : `${event.data}\n`) + line.slice(line[5] === " " ? 6 : 5);
      else if (line !== "") event.fields.push(line);
      // An empty line ends an event. A lone comment is a keep-alive, so it is passed on without waiting for one.
      if (line !== "" && !(line.startsWith(":") && event.fields.length === 1 && event.data === null)) continue;
      if (event.data !== null || event.fields.length > 0) events.push(event);
      this.#event = { fields: [], data: null };
      this.#size = 0;
    }
    return events;
  }
}

export const writeEvent = ({ fields, data }: ServerEvent) =>
  `${[...fields, ...(data?.split("\n").map((line) => `data: ${line}`) ?? [])].join("\n")}\n\n`;
