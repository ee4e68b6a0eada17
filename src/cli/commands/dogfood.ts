import type { Command } from "commander";
import type { Tools } from "../../contract.ts";
import { admin } from "../../local/admin.ts";
import type { Api, Reply } from "../../local/client.ts";
import { confirmAsPerson, toolsAs } from "../../local/discover.ts";
import { escapeMarkdown } from "../../platform/text.ts";
import { show, table } from "../terminal.ts";

type RegressionGate = Tools["get_regression_gate"]["output"];
type Terms = Reply<Api["loops"]["$get"]>;

const HEADER = ["Loop", "Judge", "Status", "Threshold", "Scores, newest first"];

function describeGate(
  { status, summary, regressions, details }: RegressionGate,
  { markdown }: { markdown?: boolean },
): string {
  const rows = Object.entries(details).flatMap(([loop, { byJudge, threshold }]) => {
    const judged = Object.entries(byJudge).map(([judge, series]) => [
      loop,
      judge,
      series.status,
      `${threshold}`,
      series.trend.join(" "),
    ]);
    return judged.length ? judged : [[loop, "-", "no data", `${threshold}`, "-"]];
  });
  const findings = regressions.length ? regressions.map(({ message }) => message) : [summary];
  if (!markdown)
    return [
      `Gate: ${status}`,
      ...findings,
      "",
      table(
        HEADER.map((title) => title.toUpperCase()),
        rows,
        "",
      ),
    ].join("\n");
  const cells = [HEADER, HEADER.map(() => "---"), ...rows].map((row) => `| ${row.map(escapeMarkdown).join(" | ")} |`);
  return [
    `### Dogfood gate: ${status}`,
    "",
    ...findings.map((finding) => `- ${escapeMarkdown(finding)}`),
    "",
    ...cells,
  ].join("\n");
}

const describeTerms = ({ loops, layers }: Terms) =>
  `${table(
    ["LOOP", "THRESHOLD"],
    loops.map(({ name, threshold }) => [name, threshold ?? "not gated"]),
    "",
  )}\n\nLayers: ${layers.join(", ")}`;

export function addDogfood(program: Command): void {
  program
    .command("gate")
    .description("the regression gate; exits 0 if it passed, 1 on a regression, 3 with no data")
    .option("--markdown")
    .option("--json")
    .action(async (options) => {
      const gate = await (await toolsAs("admin"))("get_regression_gate", {});
      show(options, gate, () => describeGate(gate, options));
      process.exitCode = gate.passed ? 0 : gate.status === "fail" ? 1 : 3;
    });

  const loops = program.command("loops").description("loop types, their thresholds, and failure layers");
  const add = async (json: { kind: "loop" | "layer"; name: string; threshold?: number }) =>
    show({}, await admin((api) => api.loops.$post, { json }), describeTerms);
  loops
    .command("list", { isDefault: true })
    .option("--json")
    .action(async (options) => show(options, await admin((api) => api.loops.$get), describeTerms));
  loops
    .command("add <name>")
    .description("add a loop type, or change its threshold")
    .option("--threshold <SCORE>", "from 1 to 5", (text) => Number(text.replace(",", ".")), 3.5)
    .action(async (name: string, { threshold }) => {
      await confirmAsPerson(`Gate ${name} at ${threshold}?`);
      await add({ kind: "loop", name, threshold });
    });
  loops
    .command("add-layer <name>")
    .description("add a failure layer")
    .action((name: string) => add({ kind: "layer", name }));
}
