import { type Pattern, partsOf } from "../patterns/count.ts";
import { mostCommon, mostErrors } from "../patterns/findings.ts";
import { round, sum } from "../platform/statistics.ts";
import { clip } from "../platform/text.ts";
import { count, percent, Scroll } from "./components.tsx";
import { pairPath } from "./requests.ts";

const [WIDTH, LABEL, BAR, GAP, LEAST_ROW, BANDS_HEIGHT] = [1100, 200, 5, 8, 12, 260];
const [COMMONEST, MOST_FAILING] = [22, 8];
const HEATS = [
  { from: 0, name: "under 5%" },
  { from: 0.05, name: "5 to 15%" },
  { from: 0.15, name: "15 to 30%" },
  { from: 0.3, name: "30% or more" },
];

export const heatOf = (rate: number) => `heat-${HEATS.findLastIndex(({ from }) => rate >= from)}`;

interface Band {
  tools: [string, string];
  pattern: Pattern;
  width: number;
}

/** Stacks the tools of one side, and gives the height at which each band meets its tool. */
function stack(bands: Band[], side: 0 | 1) {
  const through = (tool: string, end: 0 | 1) => bands.filter(({ tools }) => tools[end] === tool);
  const weight = (tool: string, end: 0 | 1) => sum(through(tool, end).map(({ width }) => width));
  const other = side ? 0 : 1;
  const ends = new Map<Band, number>();
  let top = GAP;
  const nodes = [...new Set(bands.map(({ tools }) => tools[side]))]
    .sort((a, b) => weight(b, side) - weight(a, side))
    .map((tool) => {
      const height = weight(tool, side);
      const y = top + Math.max(0, LEAST_ROW - height) / 2;
      let filled = y;
      for (const band of through(tool, side).sort(
        (a, b) => weight(b.tools[other], other) - weight(a.tools[other], other),
      )) {
        ends.set(band, round(filled + band.width / 2));
        filled += band.width;
      }
      top += Math.max(height, LEAST_ROW) + GAP;
      return { tool, y: round(y), height: round(height) };
    });
  return { nodes, ends, height: Math.ceil(top) };
}

/** The commonest and most failing pairs of calls: a tool on the left, and the one that followed it on the right. */
export function Flow({ pairs }: { pairs: Pattern[] }) {
  const chosen = [
    ...new Set([
      ...pairs.toSorted(mostCommon).slice(0, COMMONEST),
      ...pairs.toSorted(mostErrors).slice(0, MOST_FAILING),
    ]),
  ];
  const total = sum(chosen.map(({ occurrences }) => occurrences));
  const bands = chosen.map((pattern) => ({
    pattern,
    tools: partsOf(pattern.key) as [string, string],
    width: round(Math.max(2, (BANDS_HEIGHT * pattern.occurrences) / total)),
  }));
  const [left, right] = [stack(bands, 0), stack(bands, 1)];
  const rateOf = ({ pattern }: Band) => pattern.errors / pattern.occurrences;
  return (
    <>
      <Scroll label="Flow between tools">
        <svg class="flow" viewBox={`0 0 ${WIDTH} ${Math.max(left.height, right.height)}`}>
          <title>Which tool follows which</title>
          {bands
            .toSorted((a, b) => rateOf(a) - rateOf(b))
            .map((band) => {
              const [from, to] = [left.ends.get(band), right.ends.get(band)];
              const label = `${band.tools.join(" → ")}: ${count(band.pattern.occurrences)} times, ${percent(rateOf(band))} failed`;
              return (
                <a href={pairPath(...band.tools)} class={heatOf(rateOf(band))} aria-label={label}>
                  <title>{label}</title>
                  <path
                    d={`M${LABEL + BAR} ${from}C${WIDTH / 2} ${from} ${WIDTH / 2} ${to} ${WIDTH - LABEL - BAR} ${to}`}
                    stroke-width={band.width}
                  />
                </a>
              );
            })}
          {[left, right].flatMap(({ nodes }, side) =>
            nodes.map(({ tool, y, height }) => (
              <g>
                <title>{tool}</title>
                <rect x={side ? WIDTH - LABEL - BAR : LABEL} y={y} width={BAR} height={height} />
                <text
                  x={side ? WIDTH - LABEL + GAP : LABEL - GAP}
                  y={y + height / 2 + 4}
                  text-anchor={side ? "start" : "end"}
                >
                  {clip(tool, 26)}
                </text>
              </g>
            )),
          )}
        </svg>
      </Scroll>
      <p class="legend">
        Width is how often. Colour is how often the second call fails:
        {HEATS.map(({ from, name }) => (
          <span class={`swatch ${heatOf(from)}`}>{name}</span>
        ))}
      </p>
    </>
  );
}
