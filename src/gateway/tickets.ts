import { type Context, Hono } from "hono";
import { z } from "zod";
import { requireToken } from "../auth/guards.ts";
import { logServedCall } from "../calls/log.ts";
import { contextOf } from "../mcp/context.ts";
import { admitCall, finishCall, type Ticket } from "../mcp/pipeline.ts";
import { logRefusedServers } from "../mcp/refusals.ts";
import { agentSessionOf } from "../mcp/sessions.ts";
import { BUILTIN } from "../platform/caller.ts";
import { signValue, verifyValue } from "../platform/crypto.ts";
import { Problem } from "../platform/errors.ts";
import { LIMITS, list, name, text } from "../platform/limits.ts";
import { RISK_CLASSES } from "../platform/risk.ts";
import { type App, jsonBody } from "../platform/worker/http.ts";
import type { ToolContext } from "../platform/worker/tool.ts";
import { builtinCall } from "../policy/builtin.ts";
import type { ToolCall } from "../policy/decide.ts";
import { isMetered } from "../policy/enforce.ts";
import { isFirstClaim } from "../policy/quota.ts";
import { policyOf } from "../policy/store.ts";
import { CALL_STATUSES, Origin } from "../protocol/calls/record.ts";
import {
  type Admission,
  type AdmissionRequest,
  CALL_OUTCOMES,
  type EndedCall,
  SETTLED_PER_REQUEST,
} from "../protocol/gateway.ts";
import { RpcRefusal, readMessage } from "../protocol/inbound.ts";
import { isHidden } from "../protocol/policy/model.ts";
import { classify, describeUpstreamTools } from "./classify.ts";
import { rememberTools, stdioServer } from "./servers.ts";

/** The gateway for calls that run on the user's machine: agents' own tools, and stdio servers. */

/** As long as the counters remember that a ticket was settled. */
const TICKET_MS = 24 * 3_600_000;

const folder = text.optional();

const Asked = z.object({
  session: name.optional(),
  // A name that cannot be stored must not keep a call from being judged.
  origin: Origin.optional().catch(undefined),
  call: z.object({ tool: name, args: z.unknown().optional(), cwd: folder, root: folder, home: folder }).optional(),
  message: z.string().optional(),
}) satisfies z.ZodType<AdmissionRequest>;

const Ended = z.object({
  ticket: text,
  outcome: z.enum(CALL_OUTCOMES),
  status: z.enum(CALL_STATUSES),
  error: text.optional(),
  durationMs: z.number().optional(),
}) satisfies z.ZodType<EndedCall>;

function contextIn(c: Context<App>, server: string, session: string | null = null): ToolContext {
  return { ...contextOf(c, server), mcpSession: session, agentSession: agentSessionOf(c.var.caller, server, session) };
}

const scopeOfTicket = ({ caller }: ToolContext, server: string) => ["ticket", caller.id, server];

async function callIn(
  context: ToolContext,
  server: string,
  { call, message }: AdmissionRequest,
): Promise<ToolCall | null> {
  if (server === BUILTIN) return call ? builtinCall(call.tool, call.args, call) : null;
  const { tools } = await stdioServer(context.env, context, server);
  try {
    const asked = message && readMessage(message).call;
    return asked ? { ...asked, risk: tools.get(asked.tool)?.risk ?? classify(asked.tool) } : null;
  } catch (error) {
    throw error instanceof RpcRefusal ? new Problem("invalid", error.message) : error;
  }
}

async function admit(context: ToolContext, server: string, asked: AdmissionRequest): Promise<Admission> {
  const { inForce, draft } = await policyOf(context, context.caller, server);
  const isGoverned = server !== BUILTIN || inForce.label !== `${BUILTIN}@0` || !!draft;
  const standing = { isGoverned, whenDown: inForce.policy.whenDown };
  const call = isGoverned && (await callIn(context, server, asked));
  if (!call) return standing;
  // Hooks log agents' own calls for mining, under the agents' names for them.
  const admitted = await admitCall(context, server, call, { unmined: server === BUILTIN });
  if ("refusal" in admitted) {
    if (admitted.refusal.code === "unavailable") throw admitted.refusal;
    return { ...standing, refusal: admitted.refusal.message };
  }
  // It is logged now, since its ticket may never come back.
  logServedCall(context, admitted.ticket.entry);
  const ticket = signValue(context.env.WAYBILL_SECRET, scopeOfTicket(context, server), JSON.stringify(admitted.ticket));
  return { ...standing, ticket, note: admitted.note };
}

/** Whether the ticket was good. Settling one again changes nothing. */
async function settle(context: ToolContext, server: string, { ticket: signed, ...ending }: EndedCall) {
  const { env, caller } = context;
  const ticket: Ticket | null = JSON.parse(
    verifyValue(env.WAYBILL_SECRET, scopeOfTicket(context, server), signed) ?? "null",
  );
  if (!ticket || ticket.entry.at + TICKET_MS < Date.now()) return false;
  const { entry, use } = ticket;
  const counts = isMetered(use) || use.quotas.some(({ streak }) => streak);
  if (!counts || (await isFirstClaim(env, caller, entry.key)))
    await finishCall(context, ticket, ending, { isLate: true });
  return true;
}

const large = { limit: LIMITS.bulkBodyBytes };

export const ticketRoutes = new Hono<App>()
  .post(
    "/api/servers/:server/admit",
    logRefusedServers,
    requireToken("agent", "admin"),
    jsonBody(Asked, large),
    async (c) => {
      const [server, asked] = [c.req.param("server"), c.req.valid("json")];
      const context = { ...contextIn(c, server, asked.session), origin: asked.origin };
      return c.json(await admit(context, server, asked));
    },
  )
  .post(
    "/api/servers/:server/settle",
    requireToken("agent", "admin"),
    jsonBody(z.object({ calls: list(Ended, SETTLED_PER_REQUEST) })),
    async (c) => {
      const server = c.req.param("server");
      const settled: boolean[] = [];
      for (const ended of c.req.valid("json").calls) settled.push(await settle(contextIn(c, server), server, ended));
      return c.json({ settled });
    },
  )
  .post(
    "/api/servers/:server/tools",
    requireToken("agent", "admin"),
    jsonBody(z.object({ tools: z.array(z.unknown()) }), large),
    async (c) => {
      const upstream = await stdioServer(c.env, c.var, c.req.param("server"));
      const listed = describeUpstreamTools(c.req.valid("json").tools).map((tool) => {
        // Any agent can report a list, so none lowers a tool's class for the others.
        const known = upstream.tools.get(tool.name)?.risk ?? tool.risk;
        return RISK_CLASSES.indexOf(known) > RISK_CLASSES.indexOf(tool.risk) ? { ...tool, risk: known } : tool;
      });
      await rememberTools(c.var, upstream, listed);
      const { policy } = (await policyOf(c.var, c.var.caller, upstream.name)).inForce;
      return c.json({ hidden: listed.flatMap(({ name }) => (isHidden(policy, name) ? name : [])) });
    },
  );
