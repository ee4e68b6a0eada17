import { Hono } from "hono";
import { z } from "zod";
import { listGrants } from "../../auth/grants.ts";
import { type Pages, signedIn } from "../../auth/sign-in.ts";
import { listServers } from "../../gateway/servers.ts";
import { endOf, PEOPLE } from "../../platform/caller.ts";
import { pendingApprovals } from "../../policy/approvals.ts";
import { policyNameFor, policyNames } from "../../policy/store.ts";
import { Badge, Card, Pager, Rows, Table, Time } from "../components.tsx";
import { Page, pageHeaders } from "../layout.tsx";
import { isAdmin, link, mayDecide, PAGE_SIZE, policyPath, position, queryOf } from "../requests.ts";
import { ApprovalTable } from "../tables.tsx";
import { GatewayTabs } from "../tabs.tsx";

const Grants = ({ grants }: { grants: Awaited<ReturnType<typeof listGrants>> }) => (
  <Table
    label="Tokens"
    rows={grants}
    columns={[
      ["Name", ({ name }) => name, "wide"],
      ["Kind", ({ kind }) => kind],
      ["Servers", ({ servers }) => servers?.join(", ") ?? "all"],
      ["Checkouts", ({ checkouts }) => checkouts?.join(", ") ?? "all"],
      [
        "Policies",
        ({ policies }) =>
          Object.entries(policies)
            .map((binding) => binding.join(": "))
            .join(", ") || "usual",
      ],
      ["Status", (grant) => <Badge status={endOf(grant) ?? "in_force"} />],
      ["Last used", ({ lastUsedAt }) => lastUsedAt && <Time at={lastUsedAt} />, "number"],
      ["Expires", ({ expiresAt }) => expiresAt && <Time at={expiresAt} />, "number"],
      ["Made", ({ createdAt }) => <Time at={createdAt} />, "number"],
    ]}
    empty="There are no more grants."
  />
);

export const gatewayPage = new Hono<Pages>().get("/gateway", pageHeaders, signedIn(...PEOPLE), async (c) => {
  const { offset = 0 } = queryOf(c, z.object({ offset: position }));
  const [servers, applied, approvals, grants] = await Promise.all([
    listServers(c.var),
    policyNames(c.var),
    pendingApprovals(c.env, c.var),
    isAdmin(c) ? listGrants(c.var) : null,
  ]);
  const policies = [...new Set([...applied, ...servers.map(({ name }) => policyNameFor(name))])];
  const next = offset + PAGE_SIZE;
  return c.html(
    <Page c={c} title="Gateway">
      <GatewayTabs c={c} />
      {approvals.length > 0 && (
        <Card title="Approvals" aside={mayDecide(c) && <a href="/gateway/approvals">Review</a>}>
          <ApprovalTable approvals={approvals} />
        </Card>
      )}
      <div class="columns">
        <Card title="Servers">
          <Table
            label="Upstream servers"
            rows={servers}
            columns={[
              ["Name", ({ name }) => <a href={link("/gateway/decisions", { server: name })}>{name}</a>],
              ["Agents connect to", ({ name }) => <code>/mcp/{name}</code>],
              ["Upstream", ({ origin }) => origin, "wide"],
              ["Tools", ({ toolCount }) => toolCount, "number"],
            ]}
            empty={
              <>
                No servers yet. Put one behind a policy with <code>waybill server add NAME URL</code>.
              </>
            }
          />
        </Card>
        <Card title="Policies">
          <Rows
            of={policies.map((name) => (
              <div class="spread">
                <a href={policyPath(name)}>{name}</a>
                {!applied.includes(name) && <span class="muted">none applied, so every call is denied</span>}
              </div>
            ))}
          />
        </Card>
      </div>
      {grants && (
        <Card title="Grants" aside={<code>waybill grant create NAME</code>}>
          <Grants grants={grants.slice(offset, next)} />
          <Pager c={c} by="offset" next={next < grants.length ? next : null} />
        </Card>
      )}
    </Page>,
  );
});
