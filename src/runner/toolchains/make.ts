import { readText } from "../tree-files.ts";
import { programOf } from "./shell.ts";
import { sourceOf } from "./source.ts";
import type { Toolchain } from "./toolchain.ts";

const CODE = /\.(c|cc|cpp|cxx|h|hpp|go|rs|zig|java|py|rb|pl|pm|php|lua|ml|hs|erl|ex|[cm]?[jt]s)$/;

export const make: Toolchain = {
  async detect(files) {
    const makefile = ["GNUmakefile", "makefile", "Makefile"].find((path) => files.has(path));
    const target = makefile && /^(test|check)\s*:(?!=)/m.exec((await readText(files, makefile)) ?? "")?.[1];
    if (!target) return null;
    return {
      checks: [{ name: `make-${target}`, command: `make ${target}` }],
      source: sourceOf(files, { code: CODE, usual: ["src", "include", "lib"] }),
      protect: ["**/test/**", "**/tests/**", "test*.*", "**/{GNUmakefile,makefile,Makefile}", "**/*.mk"],
      allow: ["make", `make ${target}`],
    };
  },
  runsTests: (call) => /^g?make$/.test(programOf(call)) && call.words.some((word) => /test|check|^ci$/.test(word)),
  stopsEarly: async ({ text }) => `\`${text}\` stops at the first command that fails, and others may follow it`,
};
