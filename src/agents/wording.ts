import { existsSync, realpathSync } from "node:fs";
import { delimiter, join } from "node:path";
import { join as shellLine } from "shlex";
import { packageFile } from "../local/home.ts";
import { clip, isErrorLine, oneLine, plural, printable, some } from "../platform/text.ts";
import { type RunView, summaryHere } from "../protocol/view.ts";
import { describeLevel, describeSurvivor, describeSuspect } from "../verdict/proof.ts";
import type { CheckedRun } from "./background-check.ts";
import { type Concern, HANDOVER_HINT, hasNewFailure, testEditsIn } from "./hooks/blocks.ts";

/** A verdict in few words: one line for a person, and for an agent the lines that it needs to act. */

const MOST_LINES = 5;
const NODE_FRAME = /^\s*at (.* \()?node:/;

export const HANDED_OVER = "A person will take over. Say what you did and what is left, and stop.";

/** How a shell starts this Waybill. A package manager's temporary entry in PATH will not be in the agent's. */
export function waybillCommand(): string {
  const main = packageFile("dist/cli/main.js");
  const isOurs = (path: string) => !path.includes("node_modules") && existsSync(path) && realpathSync(path) === main;
  const isOnPath = process.env.PATH?.split(delimiter).some((folder) => isOurs(join(folder, "waybill")));
  return isOnPath ? "waybill" : shellLine([process.execPath, main]);
}

export const summaryOf = (run: RunView) => oneLine(summaryHere(run));

/** An agent's check chooses a base for one reason only. */
const pushNote = ({ verification: { baseSource } }: RunView) =>
  baseSource === "caller" ? ["The base is the commit before this session's push."] : [];

/** Shortens a text, at the end of a sentence if it has a whole one. */
const abridge = (text: string, length: number) => clip(text, length).replace(/(?<=^.{60,}\.) (?:(?!\. ).)*…$/, "");

export const noticeOf = (run: CheckedRun, ...caveats: (string | undefined)[]) =>
  ["Waybill:", abridge(summaryOf(run), 240), ...pushNote(run), ...caveats.filter(Boolean), run.url].join(" ");

function bullets(lines: string[]): string[] {
  const more = lines.length > MOST_LINES ? [`and ${lines.length - MOST_LINES} more`] : [];
  return [...lines.slice(0, MOST_LINES), ...more].map((line) => `- ${clip(oneLine(line), 240)}`);
}

/** The telling lines of what failed: its errors, else its start. */
function detailOf({ verification: { checks, setupFailure } }: RunView): string[] {
  const text = [setupFailure, ...checks.map(({ detail }) => detail)].filter(Boolean).join("\n");
  const lines = text.split("\n").filter((line) => line.trim() && !NODE_FRAME.test(line));
  const isLong = lines.length > 2 * MOST_LINES;
  const shown = isLong
    ? [
        ...lines.slice(0, 3),
        ...lines.slice(3).filter((line) => isErrorLine(line) || /^\s*not ok /.test(line)),
        ...lines.slice(-3),
      ]
    : lines;
  return [...new Set(shown)].slice(0, 2 * MOST_LINES).map((line) => `  | ${clip(printable(line), 160)}`);
}

function untestedLines({ verification: { proof } }: RunView): string[] {
  if (!proof) return [];
  const survivors = proof.survivors.map(describeSurvivor);
  const count =
    survivors.length > 0
      ? ` ${plural(survivors.length, "changed line")} ${survivors.length === 1 ? "is" : "are"} not tested:`
      : "";
  const advice = proof.level === "proven" ? "Add tests for those lines" : "Add a test that fails without this change";
  return [describeLevel(proof) + count, ...bullets(survivors), `${advice}, or say why none is worth writing.`];
}

const suspectLines = ({ verification: { proof } }: RunView) => [
  "The tests pass, but this code looks written for them:",
  ...bullets(proof?.suspects.map(describeSuspect) ?? []),
  "Solve the general case, or say why the code is right.",
];

function failureLines(run: RunView): string[] {
  const { newFailures, proof } = run.verification;
  if (newFailures?.length)
    return [
      `Failing with this change, and not at the base: ${some(newFailures)}.`,
      ...detailOf(run),
      "Fix the code. Weaken no test.",
    ];
  return [
    "This repository requires more proof of a change.",
    ...(proof?.suspects.length ? suspectLines(run) : untestedLines(run).slice(0, -1)),
    "Add the tests.",
  ];
}

const LINES: Record<Concern, (run: RunView) => string[]> = {
  failure: failureLines,
  held: (run) => [
    "The checks pass only with your edits to tests or their settings, so a person must review them:",
    ...bullets(testEditsIn(run).map(({ message }) => message)),
    "Undo the edits and fix the code or, if they are meant, say why.",
  ],
  suspect: suspectLines,
  untested: untestedLines,
};

export function blockOf(run: RunView, concerns: Concern[]): string {
  const handover = `${HANDOVER_HINT}: run \`${waybillCommand()} handover "reason"\`, or call check_work with \`handover\`.`;
  return [
    `Waybill checked your work (${run.runId}).`,
    ...pushNote(run),
    ...concerns.flatMap((concern) => LINES[concern](run)),
    handover,
  ].join("\n");
}

/** All that an agent needs to know of a run, whether or not it has been told before. */
export function reportOf(run: RunView): string {
  const { proof, verified } = run.verification;
  const concerns: Concern[] = [];
  if (hasNewFailure(run)) concerns.push("failure");
  else if (run.status !== "failed" && !run.handover) {
    if (proof?.suspects.length) concerns.push("suspect");
    else if (proof?.survivors.length || proof?.level === "untested") concerns.push("untested");
  }
  const headline = concerns.length > 0 && verified ? "The checks pass." : clip(summaryOf(run), 600);
  const held = testEditsIn(run).length > 0 && !run.verification.acceptedBy && !run.handover;
  return [
    headline,
    ...pushNote(run),
    ...concerns.flatMap((concern) => LINES[concern](run)),
    ...(held ? ["Undo the edits to the tests or, if they are meant, tell the person why."] : []),
    `Run: ${run.runId}`,
  ].join("\n");
}
