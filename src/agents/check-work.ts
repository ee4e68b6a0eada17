import type { CallToolResult, Tool } from "@modelcontextprotocol/server";
import { z } from "zod";
import { parse } from "../platform/errors.ts";
import { notUnderstoodBy } from "../protocol/unknown-arguments.ts";
import { currentTree } from "../runner/check-cache.ts";
import { Repository } from "../runner/git/repository.ts";
import { awaitCheck, type CheckedRun, startCheck } from "./background-check.ts";
import { handOver } from "./handover.ts";
import { latestSession, othersEditedBy, placeOfWork, withModelOf } from "./hooks/latest-session.ts";
import { pushOf } from "./hooks/pushed.ts";
import { HANDED_OVER, reportOf } from "./wording.ts";

/** The bridge's own tool. It runs here and not on the server, since it needs the folder. */

/** Just under the minute that most clients wait for a tool. */
const WAIT_MS = 50_000;

const Input = z.object({
  handover: z.string().nullish().describe("Only if you cannot finish honestly: why. A person then takes over"),
  cwd: z.string().nullish().describe("Only if you work in another worktree: its path"),
});

export const CHECK_WORK: Tool = {
  name: "check_work",
  description:
    "Call this before you say that work is done. Runs the project's checks on the folder as it is, and says what fails, whether a test needs your change, and which changed lines no test notices.",
  inputSchema: {
    type: "object",
    properties: Object.fromEntries(
      Object.entries(Input.shape).map(([name, { description = "" }]) => [name, { type: "string", description }]),
    ),
  },
  annotations: { destructiveHint: false, openWorldHint: false },
  _meta: { "anthropic/alwaysLoad": true },
};

function answer(text: string, run?: CheckedRun | null): CallToolResult {
  const { verified = false, proof } = run?.verification ?? {};
  const facts = { runId: run?.runId ?? null, status: run?.status ?? "running", verified, level: proof?.level ?? null };
  // Clients show one or the other, so each is complete.
  return { content: [{ type: "text", text }], structuredContent: { ...facts, summary: text } };
}

export async function checkWork(folder: string, args: unknown, agent?: string): Promise<CallToolResult> {
  const { handover, cwd } = parse(Input, args ?? {}, "arguments");
  const dir = cwd || folder;
  const ignored = notUnderstoodBy(CHECK_WORK, args);
  if (handover) {
    const handing = handOver(dir, handover, agent);
    // The handover goes on behind a slow check, and the agent may stop meanwhile.
    handing.catch(() => {});
    const waited = new Promise<null>((resolve) => setTimeout(resolve, WAIT_MS, null).unref());
    return answer(HANDED_OVER, await Promise.race([handing, waited]));
  }
  const here = await Repository.open(dir);
  const session = latestSession(here);
  const { repository, tree } = cwd ? { repository: here, tree: await currentTree(here) } : await placeOfWork(here);
  const pushed = session ? await pushOf(repository, session, tree) : undefined;
  const run = await awaitCheck(startCheck(repository.root, tree, pushed?.base, withModelOf(session, agent)), WAIT_MS);
  if (!run) return answer("The checks are still running. Call check_work again to wait for them.");
  const others = session && !cwd ? othersEditedBy(session, repository) : [];
  const unchecked = others.map((root) => `This does not cover ${root}, where you also worked. Pass that as cwd.`);
  return answer(
    [ignored, repository !== here && `In ${repository.root}:`, reportOf(run), pushed?.caveat, ...unchecked]
      .filter(Boolean)
      .join("\n"),
    run,
  );
}
