import { Problem } from "../platform/errors.ts";
import { fields, isFields, word } from "../platform/loose-json.ts";
import { callLineFormat } from "./formats/call-lines.ts";
import { chatFormat } from "./formats/chat.ts";
import { claudeFormat } from "./formats/claude.ts";
import { codexFormat } from "./formats/codex.ts";
import { copilotFormat } from "./formats/copilot.ts";
import type { FileSink, Format, Sink } from "./formats/format.ts";
import { geminiFormat } from "./formats/gemini.ts";
import { hookFormat } from "./formats/hooks.ts";
import { otlpFormat } from "./formats/otlp.ts";
import { outgoing } from "./outgoing.ts";
import { RecordSplitter } from "./records.ts";

const TORN =
  "not complete JSON: cut short, or with a comment, a trailing comma, NaN, lines that end in CR alone or text that is not UTF-8. Mend it, or import again once it is fully written";
const UNKNOWN = "not a record of a known format. `waybill import --help` lists them";

const isEmpty = (value: unknown) =>
  value === null || (isFields(value) && Object.values(value).every((field) => field === null || field === ""));
const isMessageList = (value: unknown): value is unknown[] =>
  Array.isArray(value) && value.some((item) => "role" in fields(item));

/** Turns the text of one file into calls and outcomes. Each record goes to the format that knows it. */
export function logReader(destination: Sink, skip: (line: number, reason: string) => void, file = "") {
  let line = 0;
  const checked = outgoing(destination);
  const inDoubt = new Set<[line: number, reason: string]>();
  const sink: FileSink = {
    call: (call) => attempt(() => checked.call(call)),
    outcome: (outcome) => attempt(() => checked.outcome(outcome)),
    usage: checked.usage,
    skipUnless(reason) {
      const record: [number, string] = [line, reason];
      inDoubt.add(record);
      return () => inDoubt.delete(record);
    },
  };
  const formats = [
    geminiFormat(sink, file),
    ...[callLineFormat, hookFormat, otlpFormat, copilotFormat, codexFormat, claudeFormat, chatFormat].map((make) =>
      make(sink),
    ),
  ];

  function attempt(work: () => void, where = ""): void {
    try {
      work();
    } catch (error) {
      if (!(error instanceof Problem)) throw error;
      skip(line, where + error.message);
    }
  }

  function readList(list: unknown[], readItem: (item: unknown) => void): void {
    for (const [at, item] of list.entries()) attempt(() => readItem(item), `item ${at + 1}: `);
  }

  function offer(record: unknown, takers: Format[]): void {
    if (isFields(record) && takers.some((format) => format.read(record))) return;
    if (!isEmpty(record)) throw new Problem("invalid", UNKNOWN);
  }

  function read(value: unknown, { nested = false } = {}): void {
    const { messages, traj, sessionId, session_id, conversation_id } = fields(value);
    const conversation = messages ?? traj ?? value;
    if (isMessageList(conversation)) {
      const chat = chatFormat(sink, word(sessionId ?? session_id ?? conversation_id));
      readList(conversation, (message) => offer(message, [chat]));
      chat.end?.();
    } else if (Array.isArray(value) && !nested) readList(value, (item) => read(item, { nested: true }));
    else offer(value, formats);
  }

  const splitter = new RecordSplitter({
    record(value, at) {
      line = at;
      attempt(() => read(value));
    },
    torn: (at) => skip(at, TORN),
  });
  return {
    write: (text: string) => splitter.write(text),
    end() {
      splitter.end();
      for (const format of formats) format.end?.();
      for (const record of inDoubt) skip(...record);
    },
  };
}
