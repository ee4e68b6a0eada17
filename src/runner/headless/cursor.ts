import { isFields, jsonIn, word } from "../../platform/loose-json.ts";
import { NO_USAGE, type Preset, stoppedBy } from "./preset.ts";

export const cursor: Preset = {
  words: ({ args, resume }) => [
    ..."agent -p --force --trust --output-format json".split(" "),
    ...args,
    ...(resume ? ["--resume", resume] : []),
  ],
  read(stdout) {
    const result = jsonIn(stdout);
    if (!isFields(result)) return null;
    const stopped = result.is_error === true ? stoppedBy(word(result.result) ?? "It reported an error.") : undefined;
    return { session: word(result.session_id), usage: NO_USAGE, stopped, refused: [] };
  },
};
