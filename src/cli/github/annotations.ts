import type { Review } from "../../protocol/review.ts";
import type { Git } from "../../runner/git/git.ts";
import { rowsOf } from "../../verdict/review.ts";

/** Remarks at lines of a pull request, as GitHub's workflow commands. */

export interface Annotation {
  level: "warning" | "error";
  title: string;
  message: string;
  path?: string;
  line?: number;
}

const escapeData = (text: string) => text.replace(/[%\r\n]/g, encodeURIComponent);
const escapeProperty = (text: string) => text.replace(/[%\r\n:,]/g, encodeURIComponent);

export function commandOf({ level, title, message, path, line }: Annotation): string {
  const place = path ? `,file=${escapeProperty(path)},line=${line ?? 1}` : "";
  return `::${level} title=${escapeProperty(title)}${place}::${escapeData(message)}`;
}

/** The first changed line of each hunk of the protected files that lost lines. */
function heldEdits({ files, failures }: Review): Annotation[] {
  const [first] = failures;
  const message = `This edit to a test, or to what defines the checks, needs a maintainer's approval.${
    first ? ` Without it, this fails: ${first.name}` : ""
  }`;
  const guarded = (files ?? []).filter((file) => file.protected);
  const edits = guarded.flatMap((file) =>
    rowsOf(file, null).map((rows) => {
      const at = rows.findIndex(({ sign }) => sign !== " ");
      const line = rows.slice(at).find(({ after }) => after)?.after ?? rows.findLast(({ after }) => after)?.after ?? 1;
      return { path: file.path, line, removes: rows.some(({ sign }) => sign === "-") };
    }),
  );
  const shown = edits.some(({ removes }) => removes) ? edits.filter(({ removes }) => removes) : edits;
  return shown.map(({ path, line }) => ({ level: "error", title: "Held edit", message, path, line }));
}

export function annotationsOf(review: Review, { isHeld }: { isHeld: boolean }): Annotation[] {
  const { suspects = [], survivors = [] } = review.proof ?? {};
  return [
    ...(isHeld ? heldEdits(review) : []),
    ...suspects.map(
      ({ why, ...at }): Annotation => ({ level: "warning", title: "Suspect", message: `This code ${why}.`, ...at }),
    ),
    ...survivors.map(
      ({ change, ...at }): Annotation => ({
        level: "warning",
        title: "Not tested",
        message: `Not tested: ${change}.`,
        ...at,
      }),
    ),
  ];
}

/** Moves an annotation from its line in the checked tree, which may be a merge, to that in the pull request's head. */
export async function atHead(git: Git, tree: string, head: string, annotation: Annotation): Promise<Annotation> {
  const { path, line } = annotation;
  if (!path || !line) return annotation;
  const diff = await git.text(["diff-tree", "-p", "-U0", tree, head, "--", `:(literal)${path}`]).catch(() => "");
  let shift = 0;
  for (const [, from, removed = "1", added = "1"] of diff.matchAll(/^@@ -(\d+)(?:,(\d+))? \+\d+(?:,(\d+))? @@/gm))
    if (Number(from) + Math.max(Number(removed), 1) <= line) shift += Number(added) - Number(removed);
  return { ...annotation, line: Math.max(1, line + shift) };
}
