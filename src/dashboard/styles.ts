export const STYLES = `
:root {
  color-scheme: light dark;
  --page: #f6f7f9; --card: #fff; --sunk: #f1f3f6; --line: #e0e3e9; --edge: #b9bfca; --text: #1a1f29; --muted: #586173;
  --accent: #2f5bd0; --on-accent: #fff; --good: #17693f; --warn: #855400; --bad: #b3261e;
  --heat-0: #8fa3bf; --heat-1: #e2b13c; --heat-2: #e8792b; --heat-3: #cf2f35;
  --mono: ui-monospace, SFMono-Regular, Menlo, Consolas, "DejaVu Sans Mono", monospace;
}
@media (prefers-color-scheme: dark) {
  :root {
    --page: #0f1217; --card: #171b22; --sunk: #1e232c; --line: #2a303b; --edge: #4a5362; --text: #e4e7ed; --muted: #9ba5b6;
    --accent: #8fb0ff; --on-accent: #0f1217; --good: #6fd39b; --warn: #e9b959; --bad: #ff958c;
    --heat-0: #64789a; --heat-1: #d9b04a; --heat-2: #f08a42; --heat-3: #ff5c61;
  }
}
* { box-sizing: border-box; }
body { margin: 0; background: var(--page); color: var(--text); font: 14px/1.5 system-ui, -apple-system, "Segoe UI", Roboto, "Liberation Sans", sans-serif; overflow-wrap: anywhere; }
h1, h2, h3, p, ul, ol, dl, dd, pre, figure { margin: 0; }
h1 { font-size: 21px; line-height: 1.3; letter-spacing: -.01em; }
h2, h3 { font-size: 14px; }
ul, ol { padding-left: 20px; }
a { color: var(--accent); text-underline-offset: 2px; }
td a, nav a, .rows a, .brand, .button { text-decoration: none; }
td a:hover, .rows a:hover { text-decoration: underline; }
:focus-visible { outline: 2px solid var(--accent); outline-offset: 2px; }
code, pre, textarea { font: 12.5px/1.55 var(--mono); }
p code { background: var(--sunk); border-radius: 4px; padding: 1px 5px; }
pre { background: var(--sunk); border-radius: 6px; padding: 10px 12px; white-space: pre-wrap; }
.muted, time { color: var(--muted); }
time { white-space: nowrap; }
.prose { white-space: pre-wrap; }
.good { --tone: var(--good); } .warn { --tone: var(--warn); } .bad { --tone: var(--bad); } .busy { --tone: var(--accent); } .plain { --tone: var(--muted); }

.skip { position: absolute; top: -50px; left: 8px; padding: 8px; background: var(--card); }
.skip:focus { top: 8px; }
.top { background: var(--card); border-bottom: 1px solid var(--line); }
.top > div, main { max-width: 1200px; margin: auto; padding: 0 24px; }
.top > div { display: flex; flex-wrap: wrap; align-items: center; gap: 0 24px; }
.brand { display: flex; align-items: center; gap: 8px; color: var(--text); font-weight: 700; font-size: 15px; }
.top nav { display: flex; gap: 20px; }
.top nav a { padding: 14px 0 12px; color: var(--muted); font-weight: 500; border-bottom: 2px solid transparent; }
.top nav a:hover, .top nav a[aria-current] { color: var(--text); }
.top nav a[aria-current] { border-color: var(--accent); }
.top form { margin-left: auto; }
main, .stack, .card { display: grid; grid-template-columns: minmax(0, 1fr); gap: 16px; align-content: start; }
main { padding-block: 24px 48px; }
main > :empty { display: none; }
.heading { display: grid; gap: 6px; }
.bare { max-width: 440px; padding-top: 12vh; }
.bare .card { padding: 28px; gap: 16px; }
.bare form { display: grid; gap: 14px; }
.card { gap: 10px; background: var(--card); border: 1px solid var(--line); border-radius: 8px; padding: 14px 16px; }
.card > header, .spread { display: flex; flex-wrap: wrap; justify-content: space-between; align-items: baseline; gap: 2px 12px; }
.columns { display: grid; grid-template-columns: minmax(0, 3fr) minmax(0, 2fr); gap: 16px; align-items: start; }
.stats { display: grid; grid-template-columns: repeat(auto-fit, minmax(150px, 1fr)); gap: 12px; }
.stat { background: var(--card); border: 1px solid var(--line); border-radius: 8px; padding: 10px 16px; }
.stat dt { color: var(--muted); font-size: 12.5px; }
.stat dd { font-size: 21px; font-weight: 600; font-variant-numeric: tabular-nums; }
.facts { display: grid; grid-template-columns: max-content minmax(0, 1fr); gap: 5px 16px; }
.facts dt { color: var(--muted); }
.rows { list-style: none; padding: 0; }
.rows > li { padding: 8px 0; border-top: 1px solid var(--line); }
.rows > li:first-child { border: 0; padding-top: 0; }
.rows > li:last-child { padding-bottom: 0; }
.empty { padding: 20px 8px; text-align: center; color: var(--muted); }
.notice { padding: 10px 14px; border-radius: 6px; border-left: 3px solid var(--tone); background: color-mix(in srgb, var(--tone) 9%, var(--card)); white-space: pre-wrap; }
.badge { display: inline-block; padding: 1px 8px; border-radius: 10px; font-size: 12px; font-weight: 600; white-space: nowrap; color: var(--tone); background: color-mix(in srgb, var(--tone) 11%, var(--card)); }
.tabs, .actions { display: flex; flex-wrap: wrap; align-items: center; gap: 8px; }
.tabs { gap: 4px; }
.tabs a { padding: 4px 10px; border-radius: 6px; color: var(--muted); }
.tabs a:hover, .tabs a[aria-current] { background: var(--line); color: var(--text); }
.fields { display: flex; flex-wrap: wrap; align-items: end; gap: 8px; }
.fields label { flex: 1 1 140px; }
td .actions, td .tabs { flex-wrap: nowrap; }
td .tabs a { padding: 2px 8px; background: var(--sunk); color: var(--accent); }

label { display: grid; gap: 4px; font-weight: 500; font-size: 13px; }
input, select, textarea, button, .button { color: inherit; background: var(--card); border: 1px solid var(--edge); border-radius: 6px; padding: 5px 10px; }
input, select, button, .button { font: inherit; min-height: 32px; }
label > input, label > select, textarea { width: 100%; font-weight: 400; }
textarea { resize: vertical; white-space: pre; overflow-wrap: normal; padding: 10px; }
button, .button { cursor: pointer; font-weight: 500; white-space: nowrap; }
button:hover, .button:hover { background: var(--sunk); }
.primary, .primary:hover { background: var(--accent); border-color: var(--accent); color: var(--on-accent); }
.primary:hover { filter: brightness(1.1); }
.top button { border-color: transparent; color: var(--muted); }
::placeholder { color: var(--muted); }
summary { cursor: pointer; padding: 3px 0; font-weight: 500; }

.scroll { overflow-x: auto; }
table { width: 100%; border-collapse: collapse; font-variant-numeric: tabular-nums; }
th { color: var(--muted); font-size: 12px; font-weight: 500; text-align: left; white-space: nowrap; }
th, td { padding: 7px 16px 7px 0; vertical-align: baseline; }
th:last-child, td:last-child { padding-right: 0; }
td { border-top: 1px solid var(--line); overflow-wrap: normal; }
td.wide { min-width: 200px; overflow-wrap: anywhere; }
.number { text-align: right; white-space: nowrap; }

#offline, #moved { position: sticky; top: 0; z-index: 1; border-radius: 0; text-align: center; }
.hunk { margin-top: 6px; border: 1px solid var(--line); border-radius: 6px; overflow: hidden; }
.line { display: grid; grid-template-columns: 3.2em 3.2em minmax(0, 1fr); font: 12.5px/1.55 var(--mono); }
.line span { padding-right: 8px; text-align: right; color: var(--muted); user-select: none; }
.line code { white-space: pre-wrap; tab-size: 4; }
.line.added { background: color-mix(in srgb, var(--good) 10%, var(--card)); }
.line.removed { background: color-mix(in srgb, var(--bad) 9%, var(--card)); }
.mark { padding: 4px 10px; border-left: 3px solid var(--tone); color: var(--tone); background: var(--sunk); font-weight: 500; }

.stages { display: grid; grid-template-columns: repeat(7, minmax(0, 1fr)); gap: 4px; list-style: none; padding: 0; font-size: 12px; color: var(--muted); }
.stages li { border-top: 4px solid var(--tone, var(--line)); padding-top: 4px; white-space: nowrap; }
.stages .plain { --tone: var(--edge); }
details > .timeline { margin-top: 6px; }
.timeline { list-style: none; padding: 0; margin-left: 5px; }
.timeline li { position: relative; padding: 0 0 10px 20px; }
.timeline li::before { content: ""; position: absolute; left: -5px; top: 6px; width: 10px; height: 10px; border-radius: 50%; background: var(--tone); }
.timeline li:not(:last-child)::after { content: ""; position: absolute; left: -1px; top: 20px; bottom: -2px; border-left: 2px solid var(--line); }
@media (prefers-reduced-motion: no-preference) { .timeline .busy::before { animation: pulse 1s infinite alternate; } }
@keyframes pulse { to { opacity: .3; } }

.heat-0 { --heat: var(--heat-0); } .heat-1 { --heat: var(--heat-1); } .heat-2 { --heat: var(--heat-2); } .heat-3 { --heat: var(--heat-3); }
.flow { display: grid; grid-template-columns: min(190px, 31%) minmax(0, 1fr) min(190px, 31%); }
.flow svg { width: 100%; }
.flow .left { text-anchor: end; }
.flow text { fill: var(--text); font: 12px var(--mono); }
.flow line { stroke: var(--muted); stroke-width: 10; }
.flow path { fill: var(--heat); opacity: .7; }
.flow .heat-0 path { opacity: .4; }
.flow a:is(:hover, :focus-visible) path { opacity: 1; }
.legend { display: flex; flex-wrap: wrap; gap: 2px 14px; font-size: 12px; color: var(--muted); }
.swatch::before { content: ""; display: inline-block; width: 9px; height: 9px; margin-right: 6px; border-radius: 2px; background: var(--heat); }
.trends { display: grid; grid-template-columns: repeat(auto-fit, minmax(130px, 1fr)); gap: 12px 20px; font-size: 12.5px; }
.trend { display: block; width: 100%; margin-top: 4px; background: var(--sunk); border-radius: 4px; }
.trend polyline { fill: none; stroke: var(--tone); stroke-width: 1.5; stroke-linejoin: round; }
.trend circle { fill: var(--tone); }
.trend line { stroke: var(--muted); stroke-dasharray: 2 3; }

@media (max-width: 800px) {
  .top > div, main { padding-inline: 14px; }
  .top > div { padding-top: 6px; }
  .flow text { font-size: 10px; }
  thead { display: none; }
  tr { display: flex; flex-wrap: wrap; align-items: baseline; gap: 4px 14px; padding: 8px 0; }
  tr + tr { border-top: 1px solid var(--line); }
  td { padding: 0; border: 0; overflow-wrap: anywhere; }
  td.wide { flex-basis: 100%; }
  td:not(.wide)::before { content: attr(data-label) " "; color: var(--muted); font-size: 12px; }
  .top nav { order: 1; width: 100%; justify-content: space-between; gap: 0; }
  .columns { grid-template-columns: minmax(0, 1fr); }
  .stages { font-size: 0; }
  input, select, textarea { font-size: 16px; }
}
`;
