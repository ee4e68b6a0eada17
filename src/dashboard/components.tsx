import type { Context } from "hono";
import type { Child, PropsWithChildren } from "hono/jsx";
import type { Pages } from "../auth/sign-in.ts";
import { duration } from "../platform/text.ts";
import { link } from "./requests.ts";

export type Tone = "good" | "warn" | "bad" | "busy" | "plain";

const TONES: [Tone, string[]][] = [
  [
    "good",
    [
      "verified",
      "completed",
      "passed",
      "pass",
      "success",
      "allowed",
      "fixed",
      "online",
      "in_force",
      "proven",
      "covered",
    ],
  ],
  ["warn", ["needs_attention", "paused", "waiting", "held", "refused", "unverified", "high", "new", "untested"]],
  ["warn", ["accepted, not verified", "queued", "waiting for a runner", "claimed", "claimed fixed", "not_passed"]],
  ["bad", ["failed", "rejected", "fail", "error", "denied", "critical", "timed_out", "suspect"]],
  ["busy", ["running", "open", "investigating", "shadow"]],
];

export const toneOf = (status: string) => TONES.find(([, statuses]) => statuses.includes(status))?.[0] ?? "plain";
export const words = (status: string) => status.replace("wont", "won't").replaceAll("_", " ");
export const count = (value: number) => value.toLocaleString("en");
export const percent = (share: number) => `${(100 * share).toFixed(share > 0 && share < 0.1 ? 1 : 0)}%`;
export const took = (ms: number | null) => (ms === null ? "–" : duration(ms));

export const Badge = ({ status }: { status: string }) => <span class={`badge ${toneOf(status)}`}>{words(status)}</span>;

export function Time({ at }: { at: number }) {
  const [iso, age] = [new Date(at).toISOString(), Date.now() - at];
  const recent = age < 60_000 ? "just now" : `${duration(Math.max(age, 90_000))} ago`;
  return (
    <time datetime={iso} title={iso}>
      {age > -60_000 && age < 7 * 86_400_000 ? recent : iso.slice(0, 16).replace("T", " ")}
    </time>
  );
}

export const Card = ({ title, aside, children }: PropsWithChildren<{ title: string; aside?: Child }>) => (
  <section class="card">
    <header>
      <h2>{title}</h2>
      {aside && <div class="muted">{aside}</div>}
    </header>
    {children}
  </section>
);

export const Empty = ({ children }: PropsWithChildren) => <p class="empty">{children}</p>;

export const Notice = ({ tone, children }: PropsWithChildren<{ tone: Tone }>) => (
  <p class={`notice ${tone}`} role={tone === "bad" ? "alert" : "status"}>
    {children}
  </p>
);

export const Stats = ({ of }: { of: Record<string, Child> }) => (
  <dl class="stats">
    {Object.entries(of).map(([name, value]) => (
      <div class="stat">
        <dt>{name}</dt>
        <dd>{value ?? "–"}</dd>
      </div>
    ))}
  </dl>
);

/** A list of names and values. Entries whose value is null or undefined are left out. */
export const Facts = ({ of }: { of: Record<string, Child> }) => (
  <dl class="facts">
    {Object.entries(of)
      .filter(([, value]) => value !== null && value !== undefined)
      .map(([name, value]) => (
        <>
          <dt>{name}</dt>
          <dd class="prose">{value}</dd>
        </>
      ))}
  </dl>
);

export const Rows = ({ of }: { of: Child[] }) => (
  <ul class="rows">
    {of.map((row) => (
      <li>{row}</li>
    ))}
  </ul>
);

export type Column<Row> = [heading: string, cell: (row: Row) => Child, kind?: "wide" | "number"];

/** A responsive table. On a phone, each row is a block of labelled cells; elsewhere a wide one scrolls sideways. */
export function Table<Row>(props: { label: string; rows: Row[]; columns: Column<Row>[]; empty?: Child }) {
  const { label, rows, columns, empty } = props;
  if (rows.length === 0) return <Empty>{empty}</Empty>;
  return (
    <section class="scroll" aria-label={label} tabindex={0}>
      <table>
        <thead>
          <tr>
            {columns.map(([heading, , kind]) => (
              <th scope="col" class={kind}>
                {heading}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map((row) => (
            <tr>
              {columns.map(([heading, cell, kind]) => (
                <td class={kind} data-label={heading}>
                  {cell(row) ?? "–"}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </section>
  );
}

export const Tabs = ({ label, of, current }: { label: string; of: [string, string][]; current: string }) => (
  <nav class="tabs" aria-label={label}>
    {of.map(([name, path]) => (
      <a href={path} aria-current={path === current ? "true" : undefined}>
        {name}
      </a>
    ))}
  </nav>
);

/** Pagination links, which set the query parameter `by` and keep the others. */
export function Pager({
  c,
  by,
  next,
  hash = "",
}: {
  c: Context<Pages>;
  by: string;
  next: number | null | undefined;
  hash?: string;
}) {
  const query = c.req.query();
  const to = (value?: number) => link(new URL(c.req.url).pathname, { ...query, [by]: value }) + hash;
  if (!query[by] && typeof next !== "number") return null;
  return (
    <nav class="actions" aria-label="Pages">
      {query[by] && (
        <a class="button" href={to()}>
          First page
        </a>
      )}
      {typeof next === "number" && (
        <a class="button" rel="next" href={to(next)}>
          Next page
        </a>
      )}
    </nav>
  );
}

export const Form = (props: PropsWithChildren<{ action: string; csrf: string; class?: string }>) => (
  <form method="post" action={props.action} class={props.class ?? "actions"}>
    <input type="hidden" name="csrf" value={props.csrf} />
    {props.children}
  </form>
);

export const Options = ({ of, chosen }: { of: readonly string[]; chosen?: string }) => (
  <>
    {of.map((value) => (
      <option value={value} selected={value === chosen}>
        {words(value)}
      </option>
    ))}
  </>
);
