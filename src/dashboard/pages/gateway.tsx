import { Hono } from "hono";
import { z } from "zod";
import { listGrants } from "../../auth/grants.ts";
import { type Pages, signedIn } from "../../auth/sign-in.ts";
import { listServers } from "../../gateway/servers.ts";
import { BUILTIN, endOf, PEOPLE } from "../../platform/caller.ts";
import { pendingApprovals } from "../../policy/answers.ts";
import {
  DEFAULT_POLICY,
  OBSERVING,
  type PolicyVersion,
  policyNameFor,
  policyNames,
  readPolicy,
} from "../../policy/store.ts";
import { STDIO } from "../../protocol/gateway.ts";
import { Badge, Card, Pager, Rows, Table, Time } from "../components.tsx";
import { Page, pageHeaders } from "../layout.tsx";
import { isAdmin, link, PAGE_SIZE, policyPath, position, queryOf } from "../requests.ts";
import { WaitingCalls } from "../tables.tsx";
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

function standingOf({ name, version, source }: PolicyVersion): string {
  if (source === OBSERVING) return "observing, so every call passes";
  if (version > 0 || name === DEFAULT_POLICY) return "";
  return `none applied, so ${name === BUILTIN ? "agents' own tools are not governed" : "every call is denied"}`;
}

export const gatewayPage = new Hono<Pages>().get("/gateway", pageHeaders, signedIn(...PEOPLE), async (c) => {
  const { offset = 0 } = queryOf(c, z.object({ offset: position }));
  const [servers, applied, approvals, grants] = await Promise.all([
    listServers(c.var),
    policyNames(c.var),
    pendingApprovals(c.env, c.var),
    isAdmin(c) ? listGrants(c.var) : null,
  ]);
  const names = new Set([...applied, BUILTIN, ...servers.map(({ name }) => policyNameFor(name))]);
  const policies = await Promise.all([...names].map((name) => readPolicy(c.var, name)));
  const next = offset + PAGE_SIZE;
  return c.html(
    <Page c={c} title="Gateway">
      <GatewayTabs c={c} />
      <WaitingCalls c={c} {...approvals} />
      <div class="columns">
        <Card title="Servers">
          <Table
            label="Upstream servers"
            rows={servers}
            columns={[
              ["Name", ({ name }) => <a href={link("/gateway/decisions", { server: name })}>{name}</a>],
              [
                "Agents connect to",
                ({ name, origin }) => <code>{origin === STDIO ? `waybill mcp --server ${name}` : `/mcp/${name}`}</code>,
              ],
              ["Upstream", ({ origin, needsSignIn }) => origin + (needsSignIn ? " (needs a sign-in)" : ""), "wide"],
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
            of={policies.map(({ inForce, draft }) => (
              <div class="spread">
                <a href={policyPath(inForce.name)}>{inForce.name}</a>
                <span class="muted">
                  {[standingOf(inForce), draft && "a draft is in shadow"].filter(Boolean).join("; ")}
                </span>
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
