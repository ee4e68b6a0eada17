import type { Lesson } from "../../learnings/store.ts";
import { sha256 } from "../../platform/crypto.ts";
import { clip, some } from "../../platform/text.ts";
import { flakyTests } from "../../verdict/passes.ts";
import { proofIn } from "./proving.ts";
import type { Run } from "./state.ts";

/** A lesson's key. It ignores case and spacing, so that repeats of a lesson are counted together. */
const keyFor = (kind: string, identity: string) =>
  `${kind}-${sha256(
    identity
      .toLowerCase()
      .replace(/\s+/g, " ")
      .replace(/[.!]+$/, ""),
  ).slice(0, 12)}`;

/** A lesson on the last failure and what fixed it. None if the agent gave up, a test flaked or the fix is unproven. */
function fixLesson(run: Run): Lesson[] {
  const { failures, work, request, verdict, commands } = run;
  const level = proofIn(run)?.level;
  if (level === "suspect" || level === "untested") return [];
  const failure = failures.at(-1);
  if (!failure || verdict?.status !== "completed" || !work.verification) return [];
  const { names, count } = work.verification.changedSinceFailure ?? work.verification.changed;
  const flaked = flakyTests(work.verification).some((name) => failure.signature.includes(JSON.stringify(name)));
  if (count === 0 || work.verification.changed.count === 0 || flaked) return [];
  const how =
    work.account?.summary ??
    (work.commands.length && commands.length
      ? `Ran ${some(
          work.commands.map(({ command }) => command),
          3,
        )}`
      : "");
  const change = `It passed after changing ${some(names, 5, count)}.`;
  const content = `Goal "${clip(request.goal, 200)}": ${clip(failure.headline, 300).replace(/\.$/, "")}. ${change} ${clip(how, 300)}`;
  return [{ key: keyFor("fix", failure.signature + names.join()), content: content.trim(), category: "gotcha" }];
}

export const lessonsOf = (run: Run): Lesson[] => [
  ...run.request.learnings.map((content): Lesson => ({ key: keyFor("lesson", content), content, category: "pattern" })),
  ...fixLesson(run),
];
