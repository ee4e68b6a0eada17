import { clip, oneLine, some } from "../../platform/text.ts";
import { describePass } from "../../verdict/wording.ts";
import type { Run } from "./state.ts";

const section = (title: string, lines: (string | false | null | undefined)[]) => {
  const present = lines.filter(Boolean);
  return present.length ? [`## ${title}\n${present.join("\n")}`] : [];
};

/** Everything an agent with no history needs in order to carry the run on. */
export function briefOf(run: Run): string {
  const { request, research, findings, plan } = run;
  const config = research?.pinned.config;
  const failure = run.failures.at(-1);
  const doubts = run.steps.findLast((step) => step.stage === "judge" && step.attempt === run.attempt - 1);
  return [
    `# Goal\n${request.goal}`,
    ...section("Context", [
      request.research?.target && `Target: ${request.research.target}`,
      request.research?.description,
      request.research?.projectContext,
      request.research?.webEnrich && "Search the web for current documentation before you change anything.",
      request.dogfood && `The result will be used like this: ${request.dogfood.prompt}`,
    ]),
    ...section("Repository", [
      research && `Top level: ${some(research.topLevel.names, 20, research.topLevel.count)}`,
      research && `Before any change: ${describePass(research.baseline)}`,
      ...(config?.checks.map(({ name, command }) => `Check "${name}" must pass: ${command}`) ?? []),
      config?.source &&
        `The base's tests must also pass on your changes to these paths, which may change freely: ${config.source.join(" ")}`,
      config?.require &&
        `A change to code must be ${config.require}: write tests that fail without it, and that notice each changed line.`,
      !!config?.protect.length &&
        `The checks must also pass with these paths as in the base, so add tests but weaken none: ${config.protect.join(" ")}`,
    ]),
    ...section(
      "Learned in earlier runs",
      run.recalled.learnings.map((learning) => `- ${learning}`),
    ),
    ...section(
      "Known risks",
      run.recalled.risks.map((risk) => `- ${risk}`),
    ),
    ...section(
      "Findings",
      findings.map(({ summary, sourceUrl, actionItems = [] }) =>
        [`- ${summary}`, sourceUrl, ...actionItems.map((item) => `To do: ${item}`)].filter(Boolean).join(" "),
      ),
    ),
    ...section(
      "Plan",
      plan.steps.map((step, at) => `${at + 1}. ${step}`),
    ),
    ...section(
      "Acceptance criteria",
      plan.criteria.map(({ description, command }) => `- ${description}${command ? ` (checked by: ${command})` : ""}`),
    ),
    ...(failure?.attempt === run.attempt - 1
      ? section(`Attempt ${failure.attempt} failed`, [failure.headline, failure.detail])
      : section("The last attempt was not verified", [doubts?.summary])),
  ].join("\n\n");
}

export const agentBrief = (run: Run) =>
  `${briefOf(run)}

## How to work
Research, plan and implement the goal in the current directory, a git worktree of your own. Leave your changes there:
they are committed and checked when you exit. You may write your account to the file named by $WAYBILL_ACCOUNT, as
JSON: {"summary": "…", "steps": ["…"], "criteria": [{"description": "…", "command": "…"}], "checksPass": true}.
If you cannot reach the goal honestly, weaken no test: write {"handover": "the reason"} there, and a person takes over.
`;

export const commitMessage = (run: Run) =>
  `${clip(oneLine(run.request.goal.split("\n")[0] ?? ""), 72)}\n\nWaybill-Run: ${run.id}\nWaybill-Attempt: ${run.attempt}\n`;
