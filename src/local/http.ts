import { Problem } from "../platform/errors.ts";
import type { Origin } from "../protocol/calls/record.ts";

/** Sends every request to a server, with a timeout, and turns each failure into a `Problem`. */

export interface Target {
  url: string;
  token: string;
  /** How long one request may take, its answer included. */
  timeoutMs?: number;
}

/** Twice the longest that a command asks a server to wait. */
export const REQUEST_TIMEOUT_MS = 60_000;

/** The server gave no answer, so the request may or may not have been carried out. */
export class Unreachable extends Problem {
  constructor(url: string, error: unknown) {
    const cause = (error as { cause?: NodeJS.ErrnoException }).cause;
    const why =
      (error as Error).name === "TimeoutError" ? "no answer in time" : (cause?.code ?? cause?.message ?? error);
    super("unavailable", `${url} cannot be reached (${why}). Is it running?`);
  }
}

export const notWaybill = (status: number) =>
  status >= 500
    ? new Problem("unavailable", `The server answered ${status}. Is Waybill running behind that URL?`)
    : new Problem("invalid", `The server answered ${status}. Is this a Waybill URL?`);

export function refusalIn(status: number, body: string): Problem {
  try {
    const { code, message, retryable }: Problem = JSON.parse(body).error;
    return new Problem(code, message, retryable);
  } catch {
    return notWaybill(status);
  }
}

export const olderServer = () =>
  new Problem("conflict", "The server is an older Waybill than this command. Restart it, or deploy it again.");

/** Makes an authenticated `fetch` for one server. It reads the whole body, and throws unless the request succeeded. */
export const fetchFrom =
  ({ url, token, timeoutMs = REQUEST_TIMEOUT_MS }: Target) =>
  async (input: string | URL | Request, init: RequestInit = {}): Promise<Response> => {
    const headers = new Headers(init.headers);
    headers.set("authorization", `Bearer ${token}`);
    let response: Response;
    let body: string;
    try {
      response = await fetch(input, { ...init, headers, redirect: "error", signal: AbortSignal.timeout(timeoutMs) });
      body = await response.text();
    } catch (error) {
      throw new Unreachable(url, error);
    }
    if (!response.ok) throw refusalIn(response.status, body);
    return new Response(body || null, response);
  };

/** The query of an MCP URL that says who calls it. */
export const originQuery = (origin: Origin) =>
  `?${new URLSearchParams(Object.entries(origin).filter(([, value]) => value))}`;
