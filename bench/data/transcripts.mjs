import { closeSync, mkdirSync, openSync, writeSync } from "node:fs";
import { join } from "node:path";
import { seeded } from "../../test/support/random.mjs";
import { traffic } from "./calls.mjs";

const SOURCE =
  '    12→export function render(items) {\n    13→  return items.map(({ name }) => "<li>" + name);\n    14→}\n';

function linesOf(call, sessionId, output) {
  const [name, command] = call.toolName.split(":");
  const id = `toolu_${call.id}`;
  const line = (type, at, content, more) =>
    JSON.stringify({
      type,
      sessionId,
      isSidechain: false,
      cwd: "/project",
      timestamp: new Date(at).toISOString(),
      message: { role: type, content: [content] },
      ...more,
    });
  const input = command ? { command } : { file_path: "/project/src/render.js" };
  const content = call.error ?? output;
  const result = { type: "tool_result", tool_use_id: id, is_error: Boolean(call.error), content };
  return `${line("assistant", call.timestamp, { type: "tool_use", id, name, input })}
${line("user", call.timestamp + call.durationMs, result, { toolUseResult: { stdout: content } })}\n`;
}

/** Writes `bytes` of Claude Code transcripts, a quarter of them in one file, with results of log-normal size. */
export function writeTranscripts(folder, bytes) {
  const random = seeded(7);
  const take = traffic(7, 1);
  const start = Date.now() - 30 * 86_400_000;
  const written = { bytes: 0, calls: 0, files: 0 };
  while (written.bytes < bytes) {
    const project = join(folder, `project-${written.files % 10}`);
    const sessionId = `transcript-${written.files}`;
    const end = written.bytes + (written.files++ === 0 ? bytes / 4 : Math.exp(13.5 + random.normal()));
    mkdirSync(project, { recursive: true });
    const file = openSync(join(project, `${sessionId}.jsonl`), "w");
    while (written.bytes < Math.min(end, bytes)) {
      const [call] = take(1, start + 5000 * written.calls++);
      const output = SOURCE.repeat(Math.ceil(Math.exp(2.3 + 1.5 * random.normal())));
      written.bytes += writeSync(file, linesOf(call, sessionId, output));
    }
    closeSync(file);
  }
  return written;
}
