import type { Context } from "hono";
import { Hono } from "hono";
import { z } from "zod";
import { type Pages, signedIn } from "../../auth/sign-in.ts";
import { facetValues } from "../../calls/facets.ts";
import { catchUp } from "../../patterns/miner.ts";
import { BATCHES_PER_QUERY } from "../../patterns/tools.ts";
import { PEOPLE } from "../../platform/caller.ts";
import { Problem, parse } from "../../platform/errors.ts";
import type { Finding } from "../../protocol/reports/advice.ts";
import { Filter } from "../../protocol/reports/breakdown.ts";
import { day, openingOf, sectionsOf, sizeOf, titleOf } from "../../protocol/reports/outline.ts";
import type { Report } from "../../protocol/reports/report.ts";
import { Fix, fixedBefore, markFixed, unmarkFixed } from "../../reports/follow-ups.ts";
import { reportFor } from "../../reports/index.ts";
import { storedReports } from "../../reports/stored.ts";
import { Card, count, Form, Pager, Rows, Table, Tabs } from "../components.tsx";
import { Examples, retainedOf } from "../examples.tsx";
import { WindowForm } from "../filters.tsx";
import { Page, pageHeaders } from "../layout.tsx";
import { isAdmin, link, PAGE_SIZE, position, queryOf, WindowQuery, windowOf } from "../requests.ts";
import { PatternTabs } from "../tabs.tsx";

const LIST = "/patterns/reports";
const Period = z.enum(["daily", "weekly"]);

const [NOW, FIXED] = [`${LIST}/now`, `${LIST}/fixed`];

interface FindingProps {
  c: Context<Pages>;
  finding: Finding;
  report: Report;
  retained: Set<string>;
  /** When it was marked fixed, if that was after the report's span. */
  fixedAt?: number;
}

function FindingCard({ c, finding, report, retained, fixedAt }: FindingProps) {
  const { id, title, change, examples } = finding;
  const { groupBy: _, ...filter } = report.filter;
  return (
    <Card title={title} aside={`Lost: ${sizeOf(finding)}`}>
      <p>{change.action}:</p>
      <pre class="prose">{change.text}</pre>
      <div class="spread">
        <p>
          Examples: <Examples of={examples} retained={retained} />
        </p>
        {fixedAt && <p class="muted">Marked fixed on {day(fixedAt)}</p>}
        {isAdmin(c) && !fixedAt && (
          <Form action={link(FIXED, { id, since: report.since, ...filter })} csrf={c.var.csrf}>
            <button type="submit" aria-label={`Mark fixed: ${title}`}>
              Mark fixed
            </button>
          </Form>
        )}
      </div>
    </Card>
  );
}

async function reportPage(c: Context<Pages>, report: Report) {
  const sections = sectionsOf(report);
  const examples = [...report.findings, ...sections.flatMap(([, lines]) => lines)].flatMap((one) => one.examples ?? []);
  const retained = await retainedOf(
    c.var,
    examples.map(({ session }) => session),
  );
  const fixedLater = (await fixedBefore(c.var, Date.now() + 1, report.filter)).filter(
    ({ fixedAt }) => fixedAt >= report.until,
  );
  const query = { ...report.filter, first: day(report.since), last: day(report.until - 1) };
  return c.html(
    <Page c={c} title={titleOf(report)} lead={openingOf(report)}>
      <PatternTabs current={report.period === "span" ? NOW : LIST} />
      <WindowForm action={NOW} query={query} values={await facetValues(c.var)} />
      {report.findings.map((finding) => (
        <FindingCard
          {...{ c, finding, report, retained }}
          fixedAt={fixedLater.find(({ id }) => id === finding.id)?.fixedAt}
        />
      ))}
      {sections.map(([title, lines]) => (
        <Card
          title={title}
          aside={title.startsWith("Risky") && <a href={link("/patterns", query)}>Patterns of these days</a>}
        >
          <Rows
            of={lines.map(({ text, examples = [] }) => [text, " ", <Examples of={examples} retained={retained} />])}
          />
        </Card>
      ))}
    </Page>,
  );
}

export const reportPages = new Hono<Pages>()
  .get(LIST, pageHeaders, signedIn(...PEOPLE), async (c) => {
    const { period, offset = 0 } = queryOf(c, z.object({ period: Period.default("daily"), offset: position }));
    await catchUp(c.var, BATCHES_PER_QUERY);
    const stored = await storedReports(c.var, period, PAGE_SIZE + 1, { offset });
    return c.html(
      <Page c={c} title="Patterns">
        <PatternTabs current={LIST} />
        <Card title="Past reports" aside={<a href={NOW}>Report on recent calls now</a>}>
          <Tabs
            label="Period"
            current={link(LIST, { period })}
            of={Period.options.map((one) => [one, link(LIST, { period: one })])}
          />
          <Table
            label="Reports, newest first"
            rows={stored.slice(0, PAGE_SIZE).map(({ report, isStale }) => ({ ...report, isStale }))}
            columns={[
              ["Report", (report) => <a href={`${LIST}/${period}/${report.since}`}>{titleOf(report)}</a>, "wide"],
              ["Calls", ({ volume, isStale }) => (isStale ? "open it to update" : count(volume.calls)), "number"],
              ["Failed", ({ volume, isStale }) => (isStale ? null : count(volume.errors)), "number"],
              [
                "Risky sequences",
                ({ riskyCount, riskySequences: { length }, isStale }) =>
                  isStale ? null : (riskyCount ?? (length < 3 ? length : "3 or more")),
                "number",
              ],
              ["Runs", ({ runs }) => runs.total, "number"],
            ]}
            empty={`No ${period} report yet. One is written after each UTC ${period === "daily" ? "day" : "week"} with calls or runs in it.`}
          />
          <Pager c={c} by="offset" next={stored.length > PAGE_SIZE ? offset + PAGE_SIZE : null} />
        </Card>
      </Page>,
    );
  })
  .get(NOW, pageHeaders, signedIn(...PEOPLE), async (c) => {
    await catchUp(c.var, BATCHES_PER_QUERY);
    return reportPage(c, await reportFor(c.var, windowOf(queryOf(c, WindowQuery))));
  })
  .post(FIXED, pageHeaders, signedIn("admin"), async (c) => {
    const { id, since, ...filter } = queryOf(c, Fix.omit({ at: true }).extend({ since: position }));
    await markFixed(c.var, { id, since, ...filter });
    return c.redirect(link(FIXED, { id, ...filter }), 303);
  })
  // A page of its own, so that the second half of a double click finds no other finding's button.
  .get(FIXED, pageHeaders, signedIn("admin"), async (c) => {
    const { id, ...filter } = queryOf(c, Filter.extend({ id: z.string() }));
    const fixed = (await fixedBefore(c.var, Date.now() + 1, filter)).find((one) => one.id === id);
    return c.html(
      <Page
        c={c}
        title={fixed ? "Marked fixed" : "Not marked fixed"}
        lead={fixed && `${fixed.finding.title}. Later reports compare before and after.`}
      >
        <Form action={link(`${LIST}/unfixed`, { id, ...filter })} csrf={c.var.csrf}>
          <a class="button" href={link(NOW, filter)}>
            Back to the report
          </a>
          {fixed && <button type="submit">Undo</button>}
        </Form>
      </Page>,
    );
  })
  .post(`${LIST}/unfixed`, pageHeaders, signedIn("admin"), async (c) => {
    const finding = queryOf(c, Filter.extend({ id: z.string() }));
    await unmarkFixed(c.var, finding);
    return c.redirect(link(FIXED, finding), 303);
  })
  .get(`${LIST}/:period/:since`, pageHeaders, signedIn(...PEOPLE), async (c) => {
    const { period, since } = parse(z.object({ period: Period, since: z.coerce.number() }), c.req.param(), "address");
    await catchUp(c.var, BATCHES_PER_QUERY);
    const [stored] = await storedReports(c.var, period, 1, { since });
    if (!stored) throw new Problem("not_found", "There is no such report.");
    return reportPage(c, stored.report);
  });
