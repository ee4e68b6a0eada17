import { and, eq } from "drizzle-orm";
import type { Context } from "hono";
import { Hono } from "hono";
import { z } from "zod";
import { type Pages, signedIn } from "../../auth/sign-in.ts";
import { catchUp } from "../../patterns/miner.ts";
import { BATCHES_PER_QUERY } from "../../patterns/tools.ts";
import { PEOPLE } from "../../platform/caller.ts";
import { Problem, parse } from "../../platform/errors.ts";
import { outline, titleOf } from "../../protocol/reports/render.ts";
import type { Report } from "../../protocol/reports/report.ts";
import { reportFor } from "../../reports/index.ts";
import { storedReports } from "../../reports/schedule.ts";
import { reports } from "../../reports/tables.ts";
import { Card, count, Pager, Rows, Table, Tabs } from "../components.tsx";
import { Page, pageHeaders } from "../layout.tsx";
import { link, PAGE_SIZE, position, queryOf } from "../requests.ts";
import { PatternTabs } from "../tabs.tsx";

const LIST = "/patterns/reports";
const Period = z.enum(["daily", "weekly"]);

function ReportPage({ c, report }: { c: Context<Pages>; report: Report }) {
  const { opening, sections } = outline(report);
  return (
    <Page c={c} title={titleOf(report)} lead={opening}>
      <PatternTabs current={LIST} />
      {sections.map(([title, lines]) => (
        <Card title={title}>
          <Rows of={lines} />
        </Card>
      ))}
    </Page>
  );
}

export const reportPages = new Hono<Pages>()
  .get(LIST, pageHeaders, signedIn(...PEOPLE), async (c) => {
    const { period, offset = 0 } = queryOf(c, z.object({ period: Period.default("daily"), offset: position }));
    const stored = await storedReports(c.var, period, PAGE_SIZE + 1, offset);
    return c.html(
      <Page c={c} title="Patterns">
        <PatternTabs current={LIST} />
        <Card title="Past reports" aside={<a href={`${LIST}/now`}>Report on recent calls now</a>}>
          <Tabs
            label="Period"
            current={link(LIST, { period })}
            of={Period.options.map((one) => [one, link(LIST, { period: one })])}
          />
          <Table
            label="Reports, newest first"
            rows={stored.slice(0, PAGE_SIZE).flatMap(({ report }) => report ?? [])}
            columns={[
              ["Report", (report) => <a href={`${LIST}/${period}/${report.since}`}>{titleOf(report)}</a>, "wide"],
              ["Calls", ({ volume }) => count(volume.calls), "number"],
              ["Failed", ({ volume }) => count(volume.errors), "number"],
              ["Risky sequences", ({ riskySequences }) => riskySequences.length, "number"],
              ["Runs", ({ runs }) => runs.total, "number"],
            ]}
            empty={`No ${period} report yet. One is written after each UTC ${period === "daily" ? "day" : "week"} with calls or runs in it.`}
          />
          <Pager c={c} by="offset" next={stored.length > PAGE_SIZE ? offset + PAGE_SIZE : null} />
        </Card>
      </Page>,
    );
  })
  .get(`${LIST}/now`, pageHeaders, signedIn(...PEOPLE), async (c) => {
    await catchUp(c.var, BATCHES_PER_QUERY);
    return c.html(<ReportPage c={c} report={await reportFor(c.var, {})} />);
  })
  .get(`${LIST}/:period/:since`, pageHeaders, signedIn(...PEOPLE), async (c) => {
    const { period, since } = parse(z.object({ period: Period, since: z.coerce.number() }), c.req.param(), "address");
    const match = and(eq(reports.workspace, c.var.workspace), eq(reports.period, period), eq(reports.since, since));
    const stored = await c.var.db.select().from(reports).where(match).get();
    if (!stored?.report) throw new Problem("not_found", "There is no such report.");
    return c.html(<ReportPage c={c} report={stored.report} />);
  });
