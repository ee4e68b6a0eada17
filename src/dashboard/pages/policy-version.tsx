import { type Context, Hono } from "hono";
import { z } from "zod";
import { type Pages, signedIn } from "../../auth/sign-in.ts";
import { PEOPLE } from "../../platform/caller.ts";
import { parse } from "../../platform/errors.ts";
import { slug } from "../../platform/limits.ts";
import { readPolicy, rollBack, versionOf } from "../../policy/store.ts";
import { Card, Form, Time } from "../components.tsx";
import { Page, pageHeaders } from "../layout.tsx";
import { formOf, isAdmin, policyPath, position, versionPath } from "../requests.ts";
import { GatewayTabs } from "../tabs.tsx";

const PATH = "/gateway/policies/:name/versions/:version";

const addressIn = (c: Context<Pages>) =>
  parse(z.object({ name: slug, version: position.unwrap() }), c.req.param(), "address");

/** One version of a policy, which an admin can put in force again. */
export const policyVersionPage = new Hono<Pages>()
  .get(PATH, pageHeaders, signedIn(...PEOPLE), async (c) => {
    const { name, version } = addressIn(c);
    const [{ source, author, createdAt, draft: wasDraft }, { inForce, draft }] = await Promise.all([
      versionOf(c.var, name, version),
      readPolicy(c.var, name),
    ]);
    const isInForce = version === inForce.version;
    const lead = (
      <>
        {isInForce
          ? "This version is in force."
          : `${wasDraft ? "This was only ever a draft. " : ""}Version ${inForce.version} is in force.`}{" "}
        <a href={policyPath(name)}>All of {name}</a>
      </>
    );
    return c.html(
      <Page c={c} title={`Policy ${name}, version ${version}`} lead={lead}>
        <GatewayTabs c={c} />
        <Card
          title="Text"
          aside={
            createdAt ? (
              <>
                {author} · <Time at={createdAt} />
              </>
            ) : (
              "built in"
            )
          }
        >
          <pre>{source}</pre>
          {isAdmin(c) && !isInForce && (
            <Form action={versionPath(name, version)} csrf={c.var.csrf}>
              <input type="hidden" name="basedOn" value={(draft ?? inForce).version} />
              <button type="submit">
                {version < inForce.version && !wasDraft ? "Roll back to this version" : "Put this version in force"}
              </button>
            </Form>
          )}
        </Card>
      </Page>,
    );
  })
  .post(PATH, pageHeaders, signedIn("admin"), async (c) => {
    const { name, version } = addressIn(c);
    await rollBack(c.var, name, { to: version, ...formOf(c, z.object({ basedOn: position.unwrap() })) });
    return c.redirect(policyPath(name), 303);
  });
