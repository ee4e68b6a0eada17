import type { Context } from "hono";
import type { Pages } from "../auth/sign-in.ts";
import { Tabs } from "./components.tsx";
import { mayDecide } from "./requests.ts";

/** The pages within a section. */

export const PatternTabs = ({ current }: { current: string }) => (
  <Tabs
    label="Patterns"
    current={current}
    of={[
      ["Overview", "/patterns"],
      ["What to change", "/patterns/reports/now"],
      ["Reports", "/patterns/reports"],
    ]}
  />
);

export function GatewayTabs({ c }: { c: Context<Pages> }) {
  const tabs: [string, string][] = [
    ["Overview", "/gateway"],
    ["Decisions", "/gateway/decisions"],
  ];
  if (mayDecide(c)) tabs.push(["Approvals", "/gateway/approvals"]);
  return <Tabs label="Gateway" current={c.req.path} of={tabs} />;
}
