import { Hono } from "hono";
import { type Pages, signedIn } from "../../auth/sign-in.ts";
import { PEOPLE } from "../../platform/caller.ts";
import { DecisionQuery, listDecisions } from "../../policy/decisions.ts";
import { Badge, Options, Pager, Table, Time, took } from "../components.tsx";
import { Page, pageHeaders } from "../layout.tsx";
import { PAGE_SIZE, queryOf } from "../requests.ts";
import { GatewayTabs } from "../tabs.tsx";

const TEXT_FILTERS = [
  ["server", "Server"],
  ["tool", "Tool contains"],
  ["grant", "Grant"],
] as const;

export const decisionsPage = new Hono<Pages>().get(
  "/gateway/decisions",
  pageHeaders,
  signedIn(...PEOPLE),
  async (c) => {
    const query = queryOf(c, DecisionQuery.omit({ limit: true }));
    const found = await listDecisions(c.var, { ...query, limit: PAGE_SIZE + 1 });
    const rows = found.slice(0, PAGE_SIZE);
    const before = found.length > PAGE_SIZE ? rows.at(-1)?.id : null;
    return c.html(
      <Page c={c} title="Gateway">
        <GatewayTabs c={c} />
        <div class="card">
          <form class="fields" action="/gateway/decisions">
            <label>
              Decision
              <select name="decision">
                <option value="">any</option>
                <Options of={DecisionQuery.shape.decision.unwrap().options} chosen={query.decision} />
              </select>
            </label>
            {TEXT_FILTERS.map(([name, label]) => (
              <label>
                {label}
                <input name={name} value={query[name]} />
              </label>
            ))}
            <button type="submit">Filter</button>
          </form>
          <Table
            label="Decisions, newest first"
            rows={rows}
            columns={[
              ["Tool", ({ tool }) => <code>{tool}</code>, "wide"],
              ["Decision", ({ decision }) => decision && <Badge status={decision} />],
              ["Grant", ({ grant }) => grant],
              [
                "Policy and rule",
                ({ policy, rule, shadowRule }) => (
                  <>
                    {policy} <span class="muted">{rule}</span>
                    {shadowRule && <div class="muted">The draft would stop it: {shadowRule}</div>}
                  </>
                ),
                "wide",
              ],
              ["Result", ({ status }) => status],
              ["Took", ({ durationMs }) => took(durationMs), "number"],
              ["When", ({ at }) => <Time at={at} />, "number"],
            ]}
            empty={
              Object.keys(query).length
                ? "No decision matches."
                : `No decisions yet. Every call that an agent makes to ${new URL("/mcp", c.req.url)} is listed here.`
            }
          />
        </div>
        <Pager c={c} by="before" next={before} />
      </Page>,
    );
  },
);
