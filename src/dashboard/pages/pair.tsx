import { Hono } from "hono";
import { z } from "zod";
import { type Pages, signedIn } from "../../auth/sign-in.ts";
import { keyOf, partsOf } from "../../patterns/count.ts";
import { mostCommon } from "../../patterns/findings.ts";
import { countsIn } from "../../patterns/retained.ts";
import { PEOPLE } from "../../platform/caller.ts";
import { Problem } from "../../platform/errors.ts";
import { FACETS } from "../../protocol/reports/breakdown.ts";
import { examplesOf } from "../../protocol/reports/outline.ts";
import { Card, count, Empty, percent, Rows, Stats, Table } from "../components.tsx";
import { retainedOf } from "../examples.tsx";
import { heatOf } from "../flow.tsx";
import { Page, pageHeaders } from "../layout.tsx";
import { queryOf, sequencePath, sessionPath, WindowQuery, windowOf } from "../requests.ts";

const Query = WindowQuery.extend({ from: z.string(), to: z.string(), next: z.string().optional() });
const FOLLOWERS = 15;

/** The page of two or three calls in a row. */
export const pairPage = new Hono<Pages>().get("/patterns/pair", pageHeaders, signedIn(...PEOPLE), async (c) => {
  const { from, to, next, ...window } = queryOf(c, Query);
  const tools = next === undefined ? [from, to] : [from, to, next];
  const last = next ?? to;
  const prefixes = [keyOf("bigram", from), keyOf("trigram", from, to), keyOf("tool")];
  const counts = (await countsIn(c.var, windowOf(window), prefixes)).withoutExcused();
  const sequence = counts.find(next === undefined ? "bigram" : "trigram", ...tools);
  if (!sequence?.occurrences)
    throw new Problem("not_found", `No calls of ${tools.join(" → ")} are kept. They may have expired.`);
  const tool = counts.find("tool", last);
  const elsewhere = tool && tool.occurrences - sequence.occurrences;
  const retained = await retainedOf(c.var, sequence.examples);
  const examples = examplesOf(
    sequence.examples.filter((session) => retained.has(session)),
    tools,
  );
  const lead = [
    window.first && `from ${window.first}`,
    window.last && `up to ${window.last}`,
    ...FACETS.map((facet) => window[facet] && `of ${facet} ${window[facet]}`),
  ].filter(Boolean);

  return c.html(
    <Page c={c} title={tools.join(" → ")} lead={lead.length > 0 && `Only calls ${lead.join(", ")}.`}>
      <Stats
        of={{
          Times: count(sequence.occurrences),
          Sessions: count(sequence.sessions),
          "Last call fails": percent(sequence.errors / sequence.occurrences),
          "It fails otherwise": elsewhere ? percent((tool.errors - sequence.errors) / elsewhere) : null,
        }}
      />
      <div class="columns">
        {next === undefined && (
          <Card title="What comes next">
            <Table
              label="Following tools"
              rows={counts.extending("trigram", from, to).sort(mostCommon).slice(0, FOLLOWERS)}
              columns={[
                [
                  "Tool",
                  ({ key }) => (
                    <a href={sequencePath(partsOf(key), window)}>
                      <code>{partsOf(key)[2]}</code>
                    </a>
                  ),
                  "wide",
                ],
                ["Times", ({ occurrences }) => count(occurrences), "number"],
                [
                  "Fails",
                  ({ errors, occurrences }) => (
                    <span class={`swatch ${heatOf(errors / occurrences)}`}>{percent(errors / occurrences)}</span>
                  ),
                  "number",
                ],
              ]}
              empty="Every session ended here."
            />
          </Card>
        )}
        <Card title="Example sessions">
          {examples.length ? (
            <Rows of={examples.map((example) => <a href={sessionPath(example)}>{example.session}</a>)} />
          ) : (
            <Empty>No example is kept.</Empty>
          )}
        </Card>
      </div>
    </Page>,
  );
});
