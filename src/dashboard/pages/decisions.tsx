import { Hono } from "hono";
import { type Pages, signedIn } from "../../auth/sign-in.ts";
import { PEOPLE } from "../../platform/caller.ts";
import { plural } from "../../platform/text.ts";
import { countDecisions, DecisionQuery, decisionGroups, listDecisions } from "../../policy/decisions.ts";
import { Origin } from "../../protocol/calls/record.ts";
import { Badge, count, Options, Pager, Table, Time, took } from "../components.tsx";
import { FACET_LABELS, GroupByField, Groups, originLine } from "../filters.tsx";
import { Page, pageHeaders } from "../layout.tsx";
import { PAGE_SIZE, queryOf, versionPath } from "../requests.ts";
import { GatewayTabs } from "../tabs.tsx";

const TEXT_FILTERS = { server: "Server", tool: "Tool", ...FACET_LABELS };

/** A link to the version that a label names. People's calls are judged by fixed rules, which have no page. */
function PolicyLink({ label }: { label: string }) {
  const [name = "", version] = label.split("@");
  const isFixed = version === "0" && PEOPLE.some((kind) => kind === name);
  return isFixed ? <span>{label}</span> : <a href={versionPath(name, Number(version))}>{label}</a>;
}

export const decisionsPage = new Hono<Pages>().get(
  "/gateway/decisions",
  pageHeaders,
  signedIn(...PEOPLE),
  async (c) => {
    const query = queryOf(c, DecisionQuery.omit({ limit: true }));
    const found = await listDecisions(c.var, { ...query, limit: PAGE_SIZE + 1 });
    const { before: _, ...filter } = query;
    const total = await countDecisions(c.var, query);
    const rows = found.slice(0, PAGE_SIZE);
    const before = found.length > PAGE_SIZE ? rows.at(-1)?.id : null;
    return c.html(
      <Page c={c} title="Gateway" lead={total > 0 && `${plural(total, "decision")}, newest first.`}>
        <GatewayTabs c={c} />
        <form class="card fields" action="/gateway/decisions">
          <label>
            Decision
            <select name="decision">
              <option value="">any</option>
              <Options of={DecisionQuery.shape.decision.unwrap().options} chosen={query.decision} />
            </select>
          </label>
          {Object.entries(TEXT_FILTERS).map(([name, label]) => (
            <label>
              {label}
              <input
                name={name}
                value={query[name as keyof typeof TEXT_FILTERS]}
                placeholder={name in Origin.shape ? "its name" : "part of its name"}
              />
            </label>
          ))}
          <GroupByField chosen={query.groupBy} />
          <button type="submit">Filter</button>
        </form>
        <Groups
          of="Decisions"
          path="/gateway/decisions"
          query={filter}
          groups={await decisionGroups(c.var, filter)}
          columns={[
            ["Allowed", ({ allowed }) => count(allowed), "number"],
            ["Denied", ({ denied }) => count(denied), "number"],
            ["Held", ({ held }) => count(held), "number"],
          ]}
        />
        <div class="card">
          <Table
            label="Decisions, newest first"
            rows={rows}
            columns={[
              [
                "Tool",
                ({ tool, argumentNames }) => (
                  <>
                    <code>{tool}</code> <span class="muted">{argumentNames}</span>
                  </>
                ),
                "wide",
              ],
              ["Decision", ({ decision }) => decision && <Badge status={decision} />],
              [
                "Grant",
                (row) => (
                  <>
                    {row.grant ?? "–"}
                    <div class="muted">{originLine(row)}</div>
                  </>
                ),
              ],
              [
                "Policy and rule",
                ({ policy, rule, reason, shadowRule }) => (
                  <>
                    {policy && <PolicyLink label={policy} />} <span class="muted">{rule}</span>
                    {reason && <div>{reason}</div>}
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
