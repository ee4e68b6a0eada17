import { round } from "../platform/statistics.ts";

const [WIDTH, HEIGHT, MARGIN] = [140, 48, 6];

const heightOf = (score: number) => round(HEIGHT - MARGIN - ((score - 1) / 4) * (HEIGHT - 2 * MARGIN));

/** A sparkline of `scores`, which run from 1 to 5 and come oldest first. */
export function Trend(props: { name: string; scores: number[]; threshold: number | null; failing: boolean }) {
  const { name, scores, threshold, failing } = props;
  const step = (WIDTH - 2 * MARGIN) / Math.max(1, scores.length - 1);
  const points = scores.map((score, at) => [round(WIDTH - MARGIN - (scores.length - 1 - at) * step), heightOf(score)]);
  const last = points.at(-1);
  return (
    <figure class={failing ? "bad" : "busy"}>
      <figcaption class="spread">
        <span class="muted">{name}</span>
        <strong>{scores.at(-1) ?? "–"}</strong>
      </figcaption>
      <svg class="trend" viewBox={`0 0 ${WIDTH} ${HEIGHT}`} role="img">
        <title>{`${name}: ${scores.join(", ") || "not scored"}`}</title>
        {threshold !== null && <line x1="0" x2={WIDTH} y1={heightOf(threshold)} y2={heightOf(threshold)} />}
        <polyline points={points.join(" ")} />
        {last && <circle cx={last[0]} cy={last[1]} r="2.5" />}
      </svg>
    </figure>
  );
}
