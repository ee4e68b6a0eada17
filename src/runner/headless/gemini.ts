import { amount, fields, isFields, jsonIn, word } from "../../platform/loose-json.ts";
import { type Preset, stoppedBy, totalOf } from "./preset.ts";

export const gemini: Preset = {
  words: ({ writable, args, resume }) => [
    ..."gemini --approval-mode yolo --skip-trust --output-format json".split(" "),
    ...["--include-directories", writable, ...args],
    ...(resume ? ["--resume", resume] : []),
  ],
  read(stdout) {
    const result = jsonIn(stdout.slice(stdout.search(/^\{/m)));
    if (!isFields(result)) return null;
    const { models, tools } = fields(result.stats);
    const tokens = Object.values(fields(models)).map((model) => fields(fields(model).tokens));
    const error = word(fields(result.error).message);
    return {
      session: word(result.session_id),
      usage: {
        inputTokens: totalOf(...tokens.map(({ prompt }) => prompt)),
        outputTokens: totalOf(...tokens.flatMap(({ candidates, thoughts }) => [candidates, thoughts])),
        costUsd: null,
      },
      stopped: error ? stoppedBy(error) : undefined,
      refused: Object.entries(fields(fields(tools).byName)).flatMap(([name, calls]) =>
        amount(fields(fields(calls).decisions).reject) ? [name] : [],
      ),
    };
  },
};
