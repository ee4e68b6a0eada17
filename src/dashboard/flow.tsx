import { type Pattern, partsOf } from "../patterns/count.ts";
import { mostCommon, mostErrors } from "../patterns/findings.ts";
import { round, sum } from "../platform/statistics.ts";
import { clip, plural } from "../platform/text.ts";
import { percent } from "./components.tsx";
import { sequencePath, type WindowQuery } from "./requests.ts";

const [GAP, LEAST_ROW, BANDS_HEIGHT] = [8, 12, 280];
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

/** Lays out the tools on one side of the diagram, and gives the y at which each band's top meets its tool. */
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
        ends.set(band, round(filled));
        filled += band.width;
      }
      top += Math.max(height, LEAST_ROW) + GAP;
      return { tool, y: round(y), height: round(height) };
    });
  return { nodes, ends, height: Math.ceil(top) };
}

function ribbon(from: number, to: number, width: number): string {
  const fall = round(to - from);
  return `M0 ${from}c50 0 50 ${fall} 100 ${fall}v${width}c-50 0 -50 ${-fall} -100 ${-fall}z`;
}

const LONGEST_LABEL = 42;
const shortened = (tool: string) => {
  const name = tool.replace(/^mcp__/, "");
  return name.length > LONGEST_LABEL ? `${clip(name, 12)}${[...name].slice(12 - LONGEST_LABEL).join("")}` : name;
};

/** A tool's name with its middle cut out or, if another would then read alike, from where the two differ. */
function labelOf(tool: string, all: { tool: string }[]): string {
  const twin = all.find((other) => other.tool !== tool && shortened(other.tool) === shortened(tool));
  if (!twin) return shortened(tool);
  const differs = tool.split("").findIndex((letter, at) => letter !== twin.tool[at]);
  return `…${clip(tool.slice(Math.max(0, differs - 10)), LONGEST_LABEL)}`;
}

/** One column of tool names. It is a separate SVG because the bands' SVG stretches to the width of the page. */
function Tools(props: { nodes: ReturnType<typeof stack>["nodes"]; side: "left" | "right"; height: number }) {
  const [x, away] = props.side === "left" ? ["100%", -1] : ["0", 1];
  return (
    <svg class={props.side} height={props.height} aria-hidden="true">
      {props.nodes.map(({ tool, y, height }) => (
        <g>
          <title>{tool}</title>
          <line x1={x} x2={x} y1={y} y2={round(y + height)} />
          <text x={x} dx={away * 10} y={round(y + height / 2 + 4)}>
            {labelOf(tool, props.nodes)}
          </text>
        </g>
      ))}
    </svg>
  );
}

/**
 * A Sankey diagram of the commonest and most failing pairs of calls: a tool on the left, the next on the right.
 * A phone has no room for it, and shows the same pairs as a list.
 */
export function Flow({ pairs, window }: { pairs: Pattern[]; window: WindowQuery }) {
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
  const height = Math.max(left.height, right.height);
  const rateOf = ({ pattern }: Band) => pattern.errors / pattern.occurrences;
  const sizeOf = (band: Band) => `${plural(band.pattern.occurrences, "time")}, ${percent(rateOf(band))} failed`;
  return (
    <>
      <div class="flow">
        <Tools nodes={left.nodes} side="left" height={height} />
        <svg height={height} viewBox={`0 0 100 ${height}`} preserveAspectRatio="none">
          <title>Which tool follows which</title>
          {bands
            .toSorted((a, b) => rateOf(a) - rateOf(b))
            .map((band) => {
              const label = `${band.tools.join(" → ")}: ${sizeOf(band)}`;
              return (
                <a href={sequencePath(band.tools, window)} class={heatOf(rateOf(band))} aria-label={label}>
                  <title>{label}</title>
                  <path d={ribbon(left.ends.get(band) ?? 0, right.ends.get(band) ?? 0, band.width)} />
                </a>
              );
            })}
        </svg>
        <Tools nodes={right.nodes} side="right" height={height} />
      </div>
      <ul class="rows flow-list">
        {bands.map((band) => (
          <li>
            <a href={sequencePath(band.tools, window)}>
              <code>{band.tools.join(" → ")}</code>
            </a>
            <div class={`swatch ${heatOf(rateOf(band))}`}>{sizeOf(band)}</div>
          </li>
        ))}
      </ul>
      <p class="legend">
        Colour is how often the second call fails:
        {HEATS.map(({ from, name }) => (
          <span class={`swatch ${heatOf(from)}`}>{name}</span>
        ))}
      </p>
    </>
  );
}
