import type { Command } from "commander";
import { type Imported, importLogs } from "../../import/import-logs.ts";
import { findSources } from "../../import/sources.ts";
import { findServer } from "../../local/discover.ts";
import { parse } from "../../platform/errors.ts";
import { filled, name } from "../../platform/limits.ts";
import { oneLine, plural, some } from "../../platform/text.ts";
import { offerHistory } from "../offer-history.ts";
import { progressBar } from "../progress.ts";
import { show, warn } from "../terminal.ts";

const MOST_SHOWN = 50;
const FORMATS = `
Formats, as UTF-8 JSON or JSON Lines, plain, .gz or .zst:
  Claude Code transcripts, Codex rollouts, Gemini CLI chats, Copilot CLI events, agents' hook payloads,
  OpenAI-style message lists, OTLP/JSON traces, Claude Code's OTLP/JSON logs,
  {"sessionId", "toolName", "resultStatus", "timestamp", "durationMs", "error"} for a call,
  {"sessionId", "succeeded"} for a session's outcome.`;

function describe(result: Imported & { otherFiles: string[] }): string {
  const { imported, failedCalls, refusedCalls, duplicates, skipped, outcomes, files, filesWithoutCalls, otherFiles } =
    result;
  return [
    `Imported ${plural(imported, "call")} from ${plural(files, "file")}: ${failedCalls} failed, ${refusedCalls} refused.`,
    outcomes && `Recorded ${plural(outcomes, "outcome")}.`,
    duplicates && `Left out ${plural(duplicates, "call")} already there.`,
    skipped && `Skipped ${plural(skipped, "record")}.`,
    filesWithoutCalls && `${plural(filesWithoutCalls, "file")} had no call.`,
    otherFiles.length && `Passed over ${plural(otherFiles.length, "other file")}: ${some(otherFiles.map(oneLine), 3)}.`,
  ]
    .filter(Boolean)
    .join(" ");
}

export function addImport(program: Command): void {
  program
    .command("import")
    .description("read tool calls from agent logs")
    .argument("[PATH...]", "files or folders (default: offer your agents' local history)")
    .option("--repo <NAME>", "the repository that all of these logs are of (default: as each log says)")
    .option("--json", "print the result as JSON")
    .addHelpText("after", FORMATS)
    .action(async (paths: string[], options: { repo?: string; json?: boolean }) => {
      const repo = parse(filled(name).optional(), options.repo, "--repo");
      const otherFiles: string[] = [];
      const sources = findSources(paths.length ? paths : await offerHistory(), (file) => otherFiles.push(file));
      const progress = progressBar(sources.reduce((sum, { size }) => sum + size, 0));
      const result = await importLogs(await findServer("agent"), sources, progress.update, repo).finally(
        progress.clear,
      );
      if (!options.json) {
        for (const notes of [result.skippedRecords, result.warnings]) {
          for (const note of notes.slice(0, MOST_SHOWN)) warn(note);
          if (notes.length > MOST_SHOWN) warn("There are more like these. Add --json to see them.");
        }
      }
      show(options, { ...result, otherFiles }, describe);
    });
}
