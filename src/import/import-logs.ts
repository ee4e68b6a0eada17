import type { Target } from "../local/http.ts";
import { messageOf, Problem } from "../platform/errors.ts";
import type { Ingested } from "../protocol/calls/record.ts";
import { logReader } from "./log-reader.ts";
import { readText, type Source } from "./sources.ts";
import { Uploader } from "./uploader.ts";

const MOST_NAMED = 10_000;

export interface Imported extends Ingested {
  skipped: number;
  outcomes: number;
  files: number;
  filesWithoutCalls: number;
  /** The skipped records, each as `file:line: cause`. */
  skippedRecords: string[];
  warnings: string[];
}

export async function importLogs(
  target: Target,
  sources: Source[],
  onProgress: (bytes: number, calls: number) => void,
  /** The repository of every call, whatever the logs say. */
  repo?: string,
): Promise<Imported> {
  const uploader = new Uploader(target);
  const skippedRecords: string[] = [];
  const warnings: string[] = [];
  const seen = { bytes: 0, calls: 0, outcomes: 0, skipped: 0, filesWithoutCalls: 0 };

  async function importFile(source: Source): Promise<void> {
    const [before, skippedBefore] = [seen.calls + seen.outcomes, seen.skipped];
    let hasTokens = false;
    const skip = (where: string, reason: string) => {
      if (seen.skipped++ < MOST_NAMED) skippedRecords.push(`${where}: ${reason}.`);
    };
    const reader = logReader(
      {
        call(call) {
          seen.calls++;
          uploader.call(repo ? { ...call, repo } : call);
        },
        outcome(outcome) {
          seen.outcomes++;
          uploader.outcome(outcome);
        },
        usage(usage) {
          hasTokens = true;
          uploader.usage(repo ? { ...usage, repo } : usage);
        },
      },
      (line, reason) => skip(`${source.name}:${line}`, reason),
      source.path,
    );
    let hasContent = false;
    try {
      for await (const [text, bytesRead] of readText(source)) {
        hasContent ||= /\S/.test(text);
        reader.write(text);
        await uploader.drain();
        onProgress(seen.bytes + bytesRead, seen.calls);
      }
    } catch (error) {
      if (error instanceof Problem) throw error;
      skip(source.name, `not read to its end (${messageOf(error)}). Mend the file and import it again`);
    }
    reader.end();
    seen.bytes += source.size;
    if (seen.calls + seen.outcomes > before) return;
    seen.filesWithoutCalls++;
    // A conversation with no tool call is still understood.
    const hint = seen.skipped > skippedBefore ? " `waybill import --help` lists the formats." : "";
    if (hasContent && !hasTokens) warnings.push(`${source.name} has content but gave no tool call.${hint}`);
  }

  for (const source of sources) await importFile(source);
  await uploader.finish();
  if (sources.length === 0) warnings.push("No .json, .jsonl or .ndjson file was found. Name other files one by one.");
  const { skipped, outcomes, filesWithoutCalls } = seen;
  return { ...uploader.totals, skipped, outcomes, files: sources.length, filesWithoutCalls, skippedRecords, warnings };
}
