import { type AdmittedCall, admitCall } from "../mcp/pipeline.ts";
import { issueMcpSession, SESSION_HEADER } from "../mcp/sessions.ts";
import { Problem } from "../platform/errors.ts";
import { LIMITS } from "../platform/limits.ts";
import { readBytes } from "../platform/worker/http.ts";
import type { ToolContext } from "../platform/worker/tool.ts";
import { isMetered } from "../policy/enforce.ts";
import { MOST_MESSAGE_BYTES, STDIO, TOO_LARGE } from "../protocol/gateway.ts";
import { type Inbound, RpcRefusal, readMessage, refusalOf, rpcError } from "../protocol/inbound.ts";
import { classify } from "./classify.ts";
import { isTooLarge } from "./events.ts";
import { Exchange } from "./exchange.ts";
import { headersFor } from "./headers.ts";
import { SignedOut, withAccessToken } from "./oauth.ts";
import { IdleTimeout, relayEvents } from "./relay.ts";
import type { Upstream } from "./servers.ts";

const PASSED_BACK = ["content-type", "cache-control", "retry-after", "allow", "mcp-protocol-version"];
/** Cloudflare's own statuses for an origin that it could not connect to. */
const NOT_REACHED = [521, 522, 523, 525, 526, 530];

const json = (body: string, status = 200) =>
  new Response(body, { status, headers: { "content-type": "application/json" } });

/**
 * A request body that reports whether it was read. A failed fetch does not say whether the server got the request, but
 * if the body was never read, it surely did not.
 */
function watchedBody(text: string): { body: ReadableStream; taken(): boolean } {
  const bytes = new TextEncoder().encode(text);
  const { readable, writable } = new FixedLengthStream(bytes.length);
  const writer = writable.getWriter();
  let taken = false;
  writer
    .write(bytes.subarray(0, 1))
    // fetch reads the first write before it has a connection, and the second only once it has one.
    .then(() => writer.write(bytes.subarray(1, 2)))
    .then(() => {
      taken = true;
      return writer.write(bytes.subarray(2));
    })
    .then(() => writer.close())
    .catch(() => {});
  return { body: readable, taken: () => taken };
}

async function forward(
  context: ToolContext,
  upstream: Upstream,
  request: Request,
  headers: Headers,
  message: Inbound | null,
  admitted: AdmittedCall | null,
) {
  const exchange = new Exchange(context, upstream, message?.id ?? null, admitted);
  const timeout = new IdleTimeout();
  // A request with an id gets the failure as a JSON-RPC error under HTTP 200; any other gets HTTP 502.
  const fail = async (what: string, outcome: "never" | "unknown") => {
    timeout.abort();
    return json(await exchange.fail(what, outcome), exchange.id === null ? 502 : 200);
  };
  request.signal.addEventListener("abort", () => {
    context.waitUntil(exchange.abandon());
    timeout.abort();
  });
  const isWatched = !!admitted && isMetered(admitted.ticket.use);
  let mayHaveRun = () => false;
  let answer: Response;
  try {
    answer = await withAccessToken(context, upstream, headers, async () => {
      const watched = message && isWatched ? watchedBody(message.body) : null;
      mayHaveRun = watched?.taken ?? (() => true);
      timeout.reset(upstream.timeoutMs);
      const body = watched?.body ?? message?.body;
      return fetch(upstream.url, { method: request.method, headers, body, redirect: "manual", signal: timeout.signal });
    });
  } catch (error) {
    if (error instanceof SignedOut) return fail(error.message, "never");
    return fail(timeout.reason ?? "could not be reached", mayHaveRun() ? "unknown" : "never");
  }
  const { status } = answer;
  if (status >= 300 && status < 400)
    return fail("answered with a redirect, which is not followed; add it again with its final URL", "never");
  if (status === 401 || status === 403)
    return fail(
      `refused the gateway's credentials (HTTP ${status}); add it again with ${upstream.tokens ? "a new sign-in" : "--header"}`,
      "never",
    );

  const passed = new Headers(
    PASSED_BACK.flatMap((name): [string, string][] =>
      answer.headers.has(name) ? [[name, answer.headers.get(name) as string]] : [],
    ),
  );
  const session = answer.headers.get(SESSION_HEADER);
  if (session !== null)
    passed.set(SESSION_HEADER, issueMcpSession(context.env, context.caller, upstream.name, session));
  if (answer.ok && answer.body && answer.headers.get("content-type")?.toLowerCase().startsWith("text/event-stream")) {
    return new Response(
      relayEvents(answer.body, exchange, timeout, { listening: message?.method === "subscriptions/listen" }),
      {
        status,
        headers: passed,
      },
    );
  }
  let text: string | null = null;
  try {
    text = new TextDecoder().decode(await readBytes(answer.body, MOST_MESSAGE_BYTES));
    timeout.reset(null);
    if (text === "" && !exchange.waiting) return new Response(null, { status, headers: passed });
    const body = await exchange.relayMessage(text);
    if (exchange.waiting) throw new Error("an answer to another request");
    passed.set("content-type", "application/json");
    return new Response(body, { status, headers: passed });
  } catch (error) {
    if (isTooLarge(error)) return fail(TOO_LARGE, "unknown");
    if (status >= 400 && status < 500) {
      // Keep the status, since clients act on it: 404 ends an MCP session, 405 means no stream, 429 means wait.
      passed.set("content-type", "application/json");
      return new Response(await exchange.fail(`answered HTTP ${status}`, "never"), { status, headers: passed });
    }
    const what = !answer.ok
      ? `answered HTTP ${status}`
      : text === null
        ? "cut its answer short"
        : "sent something that is not MCP";
    return fail(timeout.reason ?? what, NOT_REACHED.includes(status) ? "never" : "unknown");
  }
}

/** Stands between a client and one upstream server, on every revision of Streamable HTTP. */
export async function proxy(context: ToolContext, upstream: Upstream, request: Request): Promise<Response> {
  if (upstream.url === STDIO) {
    const advice = `Start it with \`waybill mcp --server ${upstream.name} -- COMMAND\`.`;
    throw new Problem("not_found", `${upstream.name} is a stdio server, which runs on its user's machine. ${advice}`);
  }
  let message: Inbound | null = null;
  try {
    if (request.method === "POST")
      message = readMessage(new TextDecoder().decode(await readBytes(request.body, LIMITS.bodyBytes)));
    const known = message?.call ? upstream.tools.get(message.call.tool) : undefined;
    const headers = headersFor(request.headers, message, known);
    for (const [name, value] of Object.entries(upstream.headers)) headers.set(name, value);
    if (context.mcpSession !== null) headers.set(SESSION_HEADER, context.mcpSession);
    if (!message?.call) return await forward(context, upstream, request, headers, message, null);
    const admitted = await admitCall(context, upstream.name, {
      ...message.call,
      risk: known?.risk ?? classify(message.call.tool),
    });
    return "refusal" in admitted
      ? json(refusalOf(message, admitted.refusal.message))
      : await forward(context, upstream, request, headers, message, admitted);
  } catch (error) {
    if (error instanceof RpcRefusal) return json(rpcError(message?.id ?? null, error.code, error.message), 400);
    throw error;
  }
}
