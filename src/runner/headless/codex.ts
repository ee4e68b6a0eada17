import { type Fields, fields, items, jsonIn, word } from "../../platform/loose-json.ts";
import { type Preset, stoppedBy, totalOf } from "./preset.ts";

function refusalIn({ status, command, server, tool, error }: Fields): string[] {
  const isRefused = status === "declined" || /approval|cancelled|rejected/i.test(word(fields(error).message) ?? "");
  return isRefused ? [word(command) ?? (tool ? `${server}/${tool}` : "an edit")] : [];
}

export const codex: Preset = {
  words: ({ writable, args, resume }) => [
    ...["codex", "exec", "--json", "--sandbox", "workspace-write", "--add-dir", writable, ...args],
    ...(resume ? ["resume", resume] : []),
    "-",
  ],
  read(stdout) {
    const events = items(stdout.split("\n").map(jsonIn));
    const last = (...types: string[]) => events.findLast(({ type }) => types.includes(String(type)));
    // An `error` before the turn's end is one that Codex got over.
    const end = last("turn.completed", "turn.failed", "error");
    if (!end) return null;
    const usage = fields(end.usage);
    return {
      session: word(last("thread.started")?.thread_id),
      usage: { inputTokens: totalOf(usage.input_tokens), outputTokens: totalOf(usage.output_tokens), costUsd: null },
      isSessionTotal: true,
      stopped:
        end.type === "turn.completed"
          ? undefined
          : stoppedBy(word(fields(end.error).message ?? end.message) ?? "The turn failed."),
      refused: events.flatMap(({ type, item }) => (type === "item.completed" ? refusalIn(fields(item)) : [])),
    };
  },
};
