import type { Context } from "hono";
import { Hono } from "hono";
import { z } from "zod";
import { type Pages, signedIn } from "../../auth/sign-in.ts";
import { PEOPLE } from "../../platform/caller.ts";
import { parse } from "../../platform/errors.ts";
import { slug } from "../../platform/limits.ts";
import { toProblem } from "../../platform/worker/faults.ts";
import { checkPolicy, describePolicy, type ToolsOf } from "../../policy/routes.ts";
import { applyPolicy } from "../../policy/store.ts";
import { Badge, Card, count, Form, Notice, Table, Time } from "../components.tsx";
import { Page, pageHeaders } from "../layout.tsx";
import { formOf, isAdmin, policyPath } from "../requests.ts";
import { GatewayTabs } from "../tabs.tsx";

const Edit = z.object({ source: z.string().default(""), intent: z.enum(["check", "shadow", "apply"]) });

interface Props {
  c: Context<Pages>;
  policy: Awaited<ReturnType<typeof describePolicy>>;
  /** Policy text that was submitted but not stored. The editor shows it again, so that it is not lost. */
  edited?: string;
  mistake?: string;
  warnings?: string[];
}

const nameIn = (c: Context<Pages>) => parse(slug, c.req.param("name"), "policy name");

const Editor = ({ c, name, source }: { c: Context<Pages>; name: string; source: string }) => (
  <Form action={policyPath(name)} csrf={c.var.csrf} class="stack">
    {/* HTML drops a textarea's first line break, so one is added to protect the source's own. */}
    <textarea name="source" aria-label="Policy text" rows={22} spellcheck={false}>{`\n${source}`}</textarea>
    <div class="actions">
      <button type="submit" name="intent" value="check">
        Check
      </button>
      <button type="submit" name="intent" value="shadow">
        Try in shadow
      </button>
      <button type="submit" name="intent" value="apply" class="primary">
        Apply
      </button>
    </div>
  </Form>
);

function PolicyView({ c, policy, edited, mistake, warnings }: Props) {
  const { name, version, source, shadow, history } = policy;
  const lead = version
    ? `Version ${version} is in force.`
    : "Nothing has been applied, so the built-in text is in force.";
  const standing = (row: (typeof history)[number]) =>
    row.version === version ? "in_force" : row.version === shadow?.version ? "shadow" : "replaced";
  return (
    <Page c={c} title={`Policy ${name}`} lead={lead}>
      <GatewayTabs c={c} />
      {mistake && <Notice tone="bad">{mistake}</Notice>}
      {edited !== undefined && !mistake && <Notice tone="good">No mistakes. Nothing has been applied.</Notice>}
      {warnings?.map((warning) => (
        <Notice tone="warn">{warning}</Notice>
      ))}
      <div class="columns">
        <Card
          title="Text"
          aside={isAdmin(c) && shadow && edited === undefined && `the draft, version ${shadow.version}`}
        >
          {isAdmin(c) ? <Editor c={c} name={name} source={edited ?? shadow?.source ?? source} /> : <pre>{source}</pre>}
        </Card>
        <div class="stack">
          {shadow && (
            <Card title={`What version ${shadow.version} would have stopped`}>
              <Table
                label="Shadow findings"
                rows={shadow.wouldStop}
                columns={[
                  ["Tool", ({ tool }) => <code>{tool}</code>],
                  ["Rule", ({ rule }) => rule],
                  ["Calls", ({ calls }) => count(calls), "number"],
                ]}
                empty="Nothing so far. A draft in shadow watches calls and stops none."
              />
              <details>
                <summary>{isAdmin(c) ? "The text in force" : "The draft's text"}</summary>
                <pre>{isAdmin(c) ? source : shadow.source}</pre>
              </details>
            </Card>
          )}
          <Card title="History">
            <Table
              label="Versions"
              rows={history}
              columns={[
                ["Version", (row) => row.version],
                ["Status", (row) => <Badge status={standing(row)} />],
                ["By", ({ author }) => author],
                ["When", ({ createdAt }) => <Time at={createdAt} />, "number"],
              ]}
              empty={
                <>
                  No versions yet. <code>waybill policy suggest</code> drafts one from what agents have called.
                </>
              }
            />
          </Card>
        </div>
      </div>
    </Page>
  );
}

export const policyPage = (toolsOf: ToolsOf) =>
  new Hono<Pages>()
    .get("/gateway/policies/:name", pageHeaders, signedIn(...PEOPLE), async (c) => {
      const name = nameIn(c);
      const policy = await describePolicy(c.var, name);
      const warnings = await checkPolicy(toolsOf, c.env, c.var, name, (policy.shadow ?? policy).source);
      return c.html(<PolicyView c={c} policy={policy} warnings={warnings} />);
    })
    .post("/gateway/policies/:name", pageHeaders, signedIn("admin"), async (c) => {
      const [name, { intent, ...sent }] = [nameIn(c), formOf(c, Edit)];
      // Browsers send a form's line breaks as CRLF.
      const source = sent.source.replaceAll("\r\n", "\n");
      const policy = await describePolicy(c.var, name);
      try {
        const warnings = await checkPolicy(toolsOf, c.env, c.var, name, source);
        if (intent === "check") return c.html(<PolicyView c={c} policy={policy} edited={source} warnings={warnings} />);
        await applyPolicy(c.var, name, source, { draft: intent === "shadow" });
        return c.redirect(policyPath(name), 303);
      } catch (error) {
        const { message, status } = toProblem(error);
        return c.html(<PolicyView c={c} policy={policy} edited={source} mistake={message} />, status);
      }
    });
