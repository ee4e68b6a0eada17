import { type ClientResponse, hc, type InferResponseType } from "hono/client";
import type { Routes } from "../contract.ts";
import { Problem } from "../platform/errors.ts";
import { fetchFrom, notWaybill, type Target } from "./http.ts";
import { withRetries } from "./retry.ts";

/** The client of the server's HTTP API. Its types come from the routes. */

export type Api = ReturnType<typeof hc<Routes>>["api"];
export type ChooseRoute<Args extends unknown[], Answer> = (api: Api) => (...args: Args) => Promise<Answer>;
export type JsonResponse = ClientResponse<unknown>;
export type Body<Answer> = Answer extends ClientResponse<infer Json> ? Json : never;
export type Reply<Chosen> = InferResponseType<Chosen>;

/** Encodes a path segment, which `hc` does not do. Refuses "", "." and "..", which a URL would drop. */
function segment(value: string): string {
  if (["", ".", ".."].includes(value)) throw new Problem("invalid", `"${value}" is not a name or an id.`);
  return encodeURIComponent(value);
}

/**
 * One request. A read is repeated while the server says to retry it.
 *
 *     await request(target, (api) => api.grants[":name"].$delete, { param: { name } });
 */
export async function request<Args extends unknown[], Answer extends JsonResponse>(
  target: Target,
  choose: ChooseRoute<Args, Answer>,
  ...[args]: NoInfer<Args>
): Promise<Body<Answer>> {
  const send = fetchFrom(target);
  const { api } = hc<Routes>(target.url, {
    fetch: (url: string | URL | Request, init?: RequestInit) =>
      init?.method === "GET" ? withRetries(() => send(url, init)) : send(url, init),
  });
  const { param = {}, ...rest } = (args ?? {}) as { param?: Record<string, string> };
  const encoded = Object.fromEntries(Object.entries(param).map(([name, value]) => [name, segment(value)]));
  const response = await choose(api)(...([{ ...rest, param: encoded }] as Args));
  return (await response.json().catch(() => Promise.reject(notWaybill(response.status)))) as Body<Answer>;
}
