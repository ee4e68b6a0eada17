import type { Command } from "commander";
import { InvalidArgumentError, Option } from "commander";
import type { Tools } from "../../contract.ts";
import { admin } from "../../local/admin.ts";
import type { Api, Reply } from "../../local/client.ts";
import { confirmAsPerson, toolsAs } from "../../local/discover.ts";
import { olderServer } from "../../local/http.ts";
import { escapeMarkdown } from "../../platform/text.ts";
import { nameOfGroup } from "../../protocol/reports/outline.ts";
import { DIMENSIONS, type Floors, SEVERITIES } from "../../protocol/rubric.ts";
import { groupByOption, requireSliced, sliceIn, withFilters } from "../filters.ts";
import { show, table } from "../terminal.ts";
import { timeAgo } from "../times.ts";

type RegressionGate = Tools["get_regression_gate"]["output"];
type Terms = Reply<Api["loops"]["$get"]>;

const HEADER = ["Loop", "Judge", "Status", "Threshold", "Scores, newest first"];

const verdictOf = ({ status, passed }: Pick<RegressionGate, "status" | "passed">) =>
  status === "inconclusive" ? `${status}, and ${passed ? "passed" : "not passed"}` : status;

function describeGate(
  { status, passed, summary, regressions, blockingCases = [], ignored = [], details, groups }: RegressionGate,
  { markdown, groupBy }: { markdown?: boolean; groupBy?: string },
): string {
  const rows = Object.entries(details).flatMap(([loop, { byJudge, threshold }]) => {
    const judged = Object.entries(byJudge).map(([judge, series]) => [
      loop,
      judge,
      blockingCases.some((block) => block.loop === loop) ? "fail" : series.status,
      `${threshold}`,
      series.trend.join(" "),
    ]);
    return judged.length ? judged : [[loop, "-", "no data", `${threshold}`, "-"]];
  });
  const verdict = verdictOf({ status, passed });
  const findings = [
    ...(status === "fail" ? [...regressions, ...blockingCases].map(({ message }) => message) : [summary]),
    ...ignored.map(({ message }) => `Ignored in ${message}`),
    ...(groups ?? []).map((group) => `By ${groupBy}, ${nameOfGroup(group)}: ${verdictOf(group)}. ${group.summary}`),
  ];
  if (!markdown)
    return [
      `Gate: ${verdict}`,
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
    `### Dogfood gate: ${verdict}`,
    "",
    ...findings.map((finding) => `- ${escapeMarkdown(finding)}`),
    "",
    ...cells,
  ].join("\n");
}

const describeTerms = ({ loops, layers }: Terms) =>
  `${table(
    ["LOOP", "THRESHOLD", "FLOORS", "BLOCKS ON", "JUDGE"],
    loops.map(({ name, threshold, floors = {}, blockOn, independent }) => [
      name,
      threshold ?? "not gated",
      Object.entries(floors)
        .map((floor) => floor.join("="))
        .join(" ") || null,
      blockOn,
      independent ? "independent" : "any",
    ]),
    "",
  )}\n\nLayers: ${layers.join(", ")}`;

function scoreIn(text: string): number {
  const value = Number(text.replace(",", "."));
  if (value >= 1 && value <= 5) return value;
  throw new InvalidArgumentError("A score is a number from 1 to 5.");
}

/** Adds `truth=3` to the floors given so far, or `3` for every dimension. */
function floorIn(text: string, earlier: Floors = {}): Floors {
  const [value = "", name] = text.split("=").reverse();
  const named = DIMENSIONS.filter((dimension) => name === undefined || dimension === name.trim().toLowerCase());
  if (named.length === 0) throw new InvalidArgumentError(`The dimensions are ${DIMENSIONS.join(", ")}.`);
  return { ...earlier, ...Object.fromEntries(named.map((dimension) => [dimension, scoreIn(value)])) };
}

export function addDogfood(program: Command): void {
  withFilters(program.command("gate"), "sessions")
    .description("the regression gate; exits 0 if it passed, 1 on a regression, 3 if no session counts")
    .option("--version <VERSION>", "ask only about sessions with this packetVersionUsed")
    .option("--max-age <AGE>", "ask only about sessions this recent, such as 7d", timeAgo)
    .addOption(groupByOption("add the verdict on each, which leaves the exit code as it is"))
    .option("--markdown")
    .option("--json")
    .action(async (options) => {
      const { version, maxAge: since } = options;
      const maxAgeDays = since === undefined ? undefined : (Date.now() - since) / 86_400_000;
      const gate = await (await toolsAs("admin"))("get_regression_gate", { version, maxAgeDays, ...sliceIn(options) });
      requireSliced(options, gate);
      if (!gate.ignored && (version ?? maxAgeDays) !== undefined) throw olderServer();
      show(options, gate, () => describeGate(gate, options));
      process.exitCode = gate.passed ? 0 : gate.status === "fail" ? 1 : 3;
    });

  const loops = program.command("loops").description("loop types, their thresholds, and failure layers");
  const add = async (json: Parameters<Api["loops"]["$post"]>[0]["json"]) =>
    show({}, await admin((api) => api.loops.$post, { json }), describeTerms);
  loops
    .command("list", { isDefault: true })
    .option("--json")
    .action(async (options) => show(options, await admin((api) => api.loops.$get), describeTerms));
  loops
    .command("add <name>")
    .description("add a loop type, or change what the gate asks of it")
    .option(
      "--threshold <SCORE>",
      "the lowest overall score that passes (at first 3.5), or none to stop gating it",
      (text) => (text === "none" ? text : scoreIn(text)),
    )
    .option("--floor <[DIMENSION=]SCORE>", "the lowest score that passes on one dimension, or on each", floorIn)
    .addOption(
      new Option("--block-on <SEVERITY>", "fail while a case this severe is unresolved").choices([
        ...SEVERITIES,
        "none",
      ]),
    )
    .option("--independent", "count no score that an author gives its own session")
    .option("--no-independent")
    .action(async (name: string, { threshold, floor: floors, blockOn, independent }) => {
      const settings = {
        threshold: threshold === "none" ? null : threshold,
        floors,
        blockOn: blockOn === "none" ? null : blockOn,
        independent,
      };
      await confirmAsPerson(`Change what the gate asks of ${name}?`);
      await add({ kind: "loop", name, ...settings });
    });
  loops
    .command("add-layer <name>")
    .description("add a failure layer")
    .action((name: string) => add({ kind: "layer", name }));
}
