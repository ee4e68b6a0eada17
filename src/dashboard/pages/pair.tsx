import { Hono } from "hono";
import { z } from "zod";
import { type Pages, signedIn } from "../../auth/sign-in.ts";
import { keyOf, partsOf } from "../../patterns/count.ts";
import { storedCounts } from "../../patterns/counts.ts";
import { mostCommon } from "../../patterns/findings.ts";
import { PEOPLE } from "../../platform/caller.ts";
import { Problem } from "../../platform/errors.ts";
import { Card, count, Empty, percent, Rows, Stats, Table } from "../components.tsx";
import { heatOf } from "../flow.tsx";
import { Page, pageHeaders } from "../layout.tsx";
import { pairPath, queryOf, sessionPath } from "../requests.ts";

const Query = z.object({ from: z.string(), to: z.string() });
const FOLLOWERS = 15;

export const pairPage = new Hono<Pages>().get("/patterns/pair", pageHeaders, signedIn(...PEOPLE), async (c) => {
  const { from, to } = queryOf(c, Query);
  const counts = await storedCounts(c.var, [keyOf("bigram", from), keyOf("trigram", from, to)]);
  const pair = counts.find("bigram", from, to);
  if (!pair?.occurrences) throw new Problem("not_found", `No call of ${to} has followed one of ${from}.`);
  const tool = counts.find("tool", to);
  const elsewhere = tool && tool.occurrences - pair.occurrences;
  return c.html(
    <Page c={c} title={`${from} → ${to}`}>
      <Stats
        of={{
          Times: count(pair.occurrences),
          Sessions: count(pair.sessions),
          "Second call fails": percent(pair.errors / pair.occurrences),
          "It fails otherwise": elsewhere ? percent((tool.errors - pair.errors) / elsewhere) : null,
        }}
      />
      <div class="columns">
        <Card title="What comes next">
          <Table
            label="Following tools"
            rows={counts.extending("trigram", from, to).sort(mostCommon).slice(0, FOLLOWERS)}
            columns={[
              [
                "Tool",
                ({ key }) => (
                  <a href={pairPath(to, partsOf(key)[2] ?? "")}>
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
        <Card title="Example sessions">
          {pair.examples.length ? (
            <Rows of={pair.examples.map((session) => <a href={sessionPath(session)}>{session}</a>)} />
          ) : (
            <Empty>No example is kept.</Empty>
          )}
        </Card>
      </div>
    </Page>,
  );
});
