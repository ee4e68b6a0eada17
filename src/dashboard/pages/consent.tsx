import { type Context, Hono } from "hono";
import { createGrant, NewGrant } from "../../auth/grants.ts";
import { providerFor, serverIn, subjectOf } from "../../auth/oauth.ts";
import { type Pages, signedIn } from "../../auth/sign-in.ts";
import { findUpstream } from "../../gateway/servers.ts";
import { OWN_SERVER } from "../../platform/caller.ts";
import { newId } from "../../platform/crypto.ts";
import { messageOf, Problem } from "../../platform/errors.ts";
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
  const oauth = providerFor(origin, server).getOAuthApi(c.env);
  const request = await oauth.parseAuthRequest(new Request(c.req.url)).catch((error) => {
    throw new Problem(
      "invalid",
      `The client's request is not valid: ${messageOf(error)}. Connect again from the client.`,
    );
  });
  if (!request.codeChallenge) throw new Problem("invalid", "The client must use PKCE.");
  const usual = policyNameFor(server);
  const policies = [...new Set([usual, ...(await policyNames(c.var))])];
  return { origin, server, oauth, request, policies, client: await oauth.describeConsent(request) };
}

export const consentPage = new Hono<Pages>()
  .get("/oauth/authorize", pageHeaders, signedIn("admin"), async (c) => {
    const { server, request, policies, client } = await readRequest(c);
    c.header("Content-Security-Policy", POLICY);
    return c.html(
      <BarePage title={`Connect ${client.clientName}?`}>
        <p>
          It will call {server === OWN_SERVER ? "Waybill's own tools" : `the tools of ${server}`} in workspace{" "}
          <strong>{c.var.workspace}</strong>. The client chose its own name; access goes to{" "}
          <strong>{request.redirectUri.split("?")[0]}</strong>.
        </p>
        <p class="muted">Allow this only if you have just started connecting from that app.</p>
        <form method="post">
          <input type="hidden" name="csrf" value={c.var.csrf} />
          <label for="policy">Policy</label>
          <select id="policy" name="policy">
            {policies.map((name) => (
              <option>{name}</option>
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
    const { origin, server, oauth, request, policies, client } = await readRequest(c);
    if (c.var.form.get("decision") !== "allow") {
      const back = new URL(request.redirectUri);
      for (const [name, value] of Object.entries({ error: "access_denied", state: request.state, iss: origin }))
        back.searchParams.set(name, value);
      return c.redirect(back.href, 303);
    }
    const policy = policies.find((name) => name === c.var.form.get("policy"));
    if (!policy) throw new Problem("invalid", "Choose one of the listed policies.");
    const name = `${newId("oauth").slice(0, 12)}-${client.clientName.replace(/[^\w.-]+/g, "-").slice(0, 40)}`;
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
    return c.redirect((await oauth.completeAuthorization(authorized)).redirectTo, 303);
  });
