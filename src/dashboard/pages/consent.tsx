import { type Context, Hono } from "hono";
import { createGrant, isNameTaken, NewGrant, OAUTH_PREFIX } from "../../auth/grants.ts";
import { providerFor, serverIn, subjectOf, withPatientKv } from "../../auth/oauth.ts";
import { sharedAnswer } from "../../auth/shared-answer.ts";
import { type Pages, signedIn } from "../../auth/sign-in.ts";
import { findUpstream } from "../../gateway/servers.ts";
import { OWN_SERVER } from "../../platform/caller.ts";
import { mac } from "../../platform/crypto.ts";
import { messageOf, Problem } from "../../platform/errors.ts";
import { parseUrl } from "../../platform/text.ts";
import { whyNotAllowed } from "../../platform/worker/destinations.ts";
import { policyNameFor, policyNames } from "../../policy/store.ts";
import { BarePage, pageHeaders } from "../layout.tsx";

/**
 * The consent page's content security policy. It omits `form-action`, which browsers also apply to the redirect that
 * follows, and that goes to the client's own address.
 */
const POLICY =
  "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; frame-ancestors 'none'; base-uri 'none'";

/** Reads and checks the OAuth request in the URL. The form posts back to that URL, so GET and POST share this. */
async function readRequest(c: Context<Pages>) {
  const server = serverIn(c.req.query("resource") ?? "");
  if (server !== OWN_SERVER) await findUpstream(c.env, c.var, server);
  const { origin } = new URL(c.req.url);
  // A client's id may be the address of its metadata, which is then fetched.
  const clientId = c.req.query("client_id") ?? "";
  const objection = parseUrl(clientId) && whyNotAllowed(clientId, { hosted: true });
  if (objection) throw new Problem("invalid", "A client's metadata must be at an HTTPS address with a public name.");
  const oauth = providerFor(origin, server).getOAuthApi(withPatientKv(c.env));
  const request = await oauth.parseAuthRequest(new Request(c.req.url)).catch((error) => {
    throw new Problem(
      "invalid",
      `The client's request is not valid: ${messageOf(error)}. Connect again from the client.`,
    );
  });
  if (!request.codeChallenge) throw new Problem("invalid", "The client must use PKCE.");
  const usual = policyNameFor(server);
  const policies = [...new Set([usual, ...(await policyNames(c.var))])];
  const client = await oauth.describeConsent(request);
  // One request makes one grant, however often Allow is pressed, so the name is derived from it.
  const id = mac(c.env.WAYBILL_SECRET, "consent", c.var.workspace, JSON.stringify(request));
  const name = `${OAUTH_PREFIX}${id.slice(0, 8)}-${client.clientName.replace(/[^\w.-]+/g, "-").slice(0, 40)}`;
  return { origin, server, oauth, request, policies, client, id, name };
}

async function requireUndecided(c: Context<Pages>, name: string): Promise<void> {
  if (!(await isNameTaken(c.var, name))) return;
  const advice = `To take that back, run \`waybill grant revoke ${name}\`, and connect again from the client.`;
  throw new Problem("conflict", `This was already allowed, as grant ${name}. ${advice}`);
}

/** Carries out a person's answer, and gives the address that takes it to the client. */
async function answer(c: Context<Pages>, asked: Awaited<ReturnType<typeof readRequest>>): Promise<string> {
  const { origin, server, oauth, request, policies, name } = asked;
  await requireUndecided(c, name);
  if (c.var.form.get("decision") !== "allow") {
    const back = new URL(request.redirectUri);
    for (const [field, value] of Object.entries({ error: "access_denied", state: request.state, iss: origin }))
      back.searchParams.set(field, value);
    return back.href;
  }
  const policy = policies.find((known) => known === c.var.form.get("policy"));
  if (!policy) throw new Problem("invalid", "Choose one of the listed policies.");
  const { id: grantId } = await createGrant(
    c.var,
    NewGrant.parse({ name, servers: [server], policies: { [server]: policy } }),
  );
  const authorized = {
    request,
    userId: subjectOf(grantId, server),
    metadata: {},
    scope: request.scope,
    props: { grantId },
  };
  return (await oauth.completeAuthorization(authorized)).redirectTo;
}

export const consentPage = new Hono<Pages>()
  .get("/oauth/authorize", pageHeaders, signedIn("admin"), async (c) => {
    const { server, request, policies, client, name } = await readRequest(c);
    await requireUndecided(c, name);
    c.header("Content-Security-Policy", POLICY);
    return c.html(
      <BarePage title={`Connect ${client.clientName}?`}>
        <p>
          It will call {server === OWN_SERVER ? "Waybill's own tools" : `the tools of ${server}`} in workspace{" "}
          <strong>{c.var.workspace}</strong>. The client chose its own name; access goes to{" "}
          <strong>{request.redirectUri.split("?")[0]}</strong>.
        </p>
        {client.clientDomain && (
          <p>
            Its description is published at <strong>{client.clientDomain}</strong>.
          </p>
        )}
        <p>
          This makes the grant <code>{name}</code>, which <code>waybill grant revoke</code> ends.
        </p>
        <p class="muted">Allow this only if you have just started connecting from that app.</p>
        <form method="post">
          <input type="hidden" name="csrf" value={c.var.csrf} />
          <label for="policy">Policy</label>
          <select id="policy" name="policy">
            {policies.map((policy) => (
              <option>{policy}</option>
            ))}
          </select>
          <div class="actions">
            <button type="submit" name="decision" value="allow" class="primary">
              Allow
            </button>
            <button type="submit" name="decision" value="deny">
              Deny
            </button>
          </div>
        </form>
      </BarePage>,
    );
  })
  .post("/oauth/authorize", pageHeaders, signedIn("admin"), async (c) => {
    const asked = await readRequest(c);
    // A browser drops the first request of a double click, whose answer the second one needs.
    const answering = sharedAnswer(c.env, `${asked.id} ${c.var.form}`, () => answer(c, asked));
    c.executionCtx.waitUntil(answering.catch(() => {}));
    return c.redirect(await answering, 303);
  });
