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
import { Badge, Card, count, Form, Notice, Pager, Table, Time } from "../components.tsx";
import { Page, pageHeaders } from "../layout.tsx";
import { formOf, isAdmin, policyPath, position, queryOf, versionPath } from "../requests.ts";
import { GatewayTabs } from "../tabs.tsx";

const Edit = z.object({
  source: z.string().default(""),
  intent: z.enum(["check", "shadow", "apply"]),
  basedOn: position,
});

interface Props {
  c: Context<Pages>;
  policy: Awaited<ReturnType<typeof describePolicy>>;
  /** Policy text that was submitted but not stored. The editor shows it again, so that it is not lost. */
  edited?: string;
  /** The newest version that the editor's text has taken into account. */
  basedOn: number;
  /** Whether somebody else's version came between. */
  isOvertaken?: boolean;
  mistake?: string;
  warnings?: string[];
}

const nameIn = (c: Context<Pages>) => parse(slug, c.req.param("name"), "policy name");

const Editor = ({ c, name, source, basedOn }: Pick<Props, "c" | "basedOn"> & { name: string; source: string }) => (
  <Form action={policyPath(name)} csrf={c.var.csrf} class="stack">
    <input type="hidden" name="basedOn" value={basedOn} />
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

function PolicyView({ c, policy, edited, basedOn, isOvertaken, mistake, warnings }: Props) {
  const { name, version, source, shadow, history } = policy;
  const lead = version
    ? `Version ${version} is in force.`
    : "Nothing has been applied, so the built-in text is in force.";
  const oldest = history.at(-1)?.version ?? 0;
  const standing = (row: (typeof history)[number]) =>
    row.version === version
      ? "in_force"
      : row.version === shadow?.version
        ? "shadow"
        : row.draft
          ? "draft"
          : "replaced";
  return (
    <Page c={c} title={`Policy ${name}`} lead={lead}>
      <GatewayTabs c={c} />
      {mistake && <Notice tone="bad">{mistake}</Notice>}
      {edited !== undefined && !mistake && <Notice tone="good">No mistakes. Nothing has been applied.</Notice>}
      {warnings?.map((warning) => (
        <Notice tone="warn">
          {shadow && edited === undefined && "In the draft: "}
          {warning}
        </Notice>
      ))}
      <div class="columns">
        <Card
          title="Text"
          aside={isAdmin(c) && shadow && edited === undefined && `the draft, version ${shadow.version}`}
        >
          {isAdmin(c) ? (
            <Editor c={c} name={name} source={edited ?? shadow?.source ?? source} basedOn={basedOn} />
          ) : (
            <pre>{source}</pre>
          )}
        </Card>
        <div class="stack">
          {isOvertaken && (
            <Card title={`Version ${basedOn}, which came between`}>
              <p class="muted">Bring its changes into your text, then apply again.</p>
              <pre>{(shadow ?? policy).source}</pre>
            </Card>
          )}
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
                ["Version", (row) => <a href={versionPath(name, row.version)}>Version {row.version}</a>],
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
            <Pager c={c} by="before" next={oldest > 1 ? oldest : null} />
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
      const policy = await describePolicy(c.var, name, queryOf(c, z.object({ before: position })).before);
      const { source, version } = policy.shadow ?? policy;
      const warnings = await checkPolicy(toolsOf, c.env, c.var, { name, source });
      return c.html(<PolicyView c={c} policy={policy} basedOn={version} warnings={warnings} />);
    })
    .post("/gateway/policies/:name", pageHeaders, signedIn("admin"), async (c) => {
      const [name, { intent, basedOn = 0, ...sent }] = [nameIn(c), formOf(c, Edit)];
      // Browsers send a form's line breaks as CRLF.
      const source = sent.source.replaceAll("\r\n", "\n");
      const view = async (shown: Partial<Props>) => {
        const policy = await describePolicy(c.var, name);
        const seen = shown.isOvertaken ? (policy.shadow ?? policy).version : basedOn;
        return <PolicyView c={c} policy={policy} edited={source} basedOn={seen} {...shown} />;
      };
      try {
        const warnings = await checkPolicy(toolsOf, c.env, c.var, { name, source });
        if (intent === "check") return c.html(await view({ warnings }));
        await applyPolicy(c.var, name, source, { draft: intent === "shadow", basedOn });
        return c.redirect(policyPath(name), 303);
      } catch (error) {
        const { code, message, status } = toProblem(error);
        return c.html(await view({ mistake: message, isOvertaken: code === "conflict" }), status);
      }
    });
