import { quote } from "shlex";
import { groupBy } from "../../platform/collections.ts";
import { escapeMarkdown, oneLine, printable } from "../../platform/text.ts";
import type { Finding } from "./advice.ts";
import { FACETS } from "./breakdown.ts";
import { openingOf, sectionsOf, sizeOf, titleOf } from "./outline.ts";
import type { Report } from "./report.ts";

type Form = "text" | "markdown";

/** Indented text, which Markdown shows as code whatever it holds. */
const indented = (text: string, spaces: number) => printable(text).replace(/^/gm, " ".repeat(spaces));

function renderFinding(finding: Finding, rank: number, { filter, findings }: Report, form: Form): string {
  const { id, title, change, examples } = finding;
  const first = 1 + findings.findIndex((one) => one.change.text === change.text);
  const flags = FACETS.map((facet) => (filter[facet] ? ` --${facet} ${quote(filter[facet])}` : ""));
  const [safe, gap] = form === "markdown" ? [escapeMarkdown, "\n"] : [oneLine, ""];
  return [
    `${rank}. ${safe(`${title}. Lost: ${sizeOf(finding)}.`)}`,
    ...(first < rank
      ? [`   The change for ${first} covers this too.`]
      : [`   ${safe(change.action)}:`, gap + indented(change.text, 7) + gap]),
    `   ${safe(`Examples: ${examples.map(({ session }) => session).join(", ")}. Once it is done: waybill fixed ${id}${flags.join("")}`)}`,
  ].join("\n");
}

export function renderReport(report: Report, form: Form): string {
  const [title, heading, safe] = form === "markdown" ? ["# ", "## ", escapeMarkdown] : ["", "", oneLine];
  const findings = report.findings.map((finding, at) => renderFinding(finding, at + 1, report, form));
  return [
    `${title}${safe(titleOf(report))}\n${openingOf(report)}`,
    ...(findings.length > 0 ? [[`${heading}What to change`, ...findings].join("\n")] : []),
    ...sectionsOf(report).map(([name, lines]) =>
      [heading + name, ...lines.map(({ text }) => `- ${safe(text)}`)].join("\n"),
    ),
  ].join("\n\n");
}

/** A report's changes, each ready to paste under a line that says where. */
export function renderFixes({ findings }: Report): string {
  const blocks = Array.from(
    groupBy(findings, ({ change }) => change.text),
    ([text, own]) => {
      const titles = own.map(({ id, title, repos }) => `${title} (${[id, ...repos].join(", ")})`);
      return [...[...titles, `${own[0]?.change.action}:`].map((line) => `# ${oneLine(line)}`), text].join("\n");
    },
  );
  return blocks.join("\n\n") || "This report has no finding with a change to make.";
}
