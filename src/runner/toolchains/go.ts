import { posix } from "node:path";
import { quote } from "shlex";
import { readText } from "../tree-files.ts";
import { projectsBelow } from "./nested.ts";
import { programOf } from "./shell.ts";
import { stopsAtFailure, type Toolchain } from "./toolchain.ts";

/** The folders that go.work uses, where they are inside the tree. */
function modulesOf(workspace: string): string[] {
  const uses = workspace.replace(/\/\/.*/g, "").matchAll(/^\s*use\s*(?:\(([^)]*)\)|(.+))/gm);
  return Array.from(uses, ([, block, single]) => (block ?? single ?? "").split("\n"))
    .flat()
    .map((line) => line.trim().replace(/^["`]|["`]$/g, ""))
    .filter((folder) => folder !== "" && !/^(\/|\.\.(\/|$))/.test(folder));
}

export const go: Toolchain = {
  async detect(files) {
    const used = modulesOf((await readText(files, "go.work")) ?? "");
    const modules = used.length > 0 ? used : files.has("go.mod") ? ["."] : [];
    if (modules.length === 0) return null;
    // `./...` stops at the edge of a module, so each is named.
    const packages = modules.map((folder) => quote(`./${posix.join(folder, "...")}`)).join(" ");
    return {
      checks: [{ name: "go-test", command: `go test -json ${packages}`, report: { format: "go" } }],
      source: ["**/*.go"],
      protect: ["**/*_test.go", "**/testdata/**", "**/go.mod", "go.work"],
      allow: ["go test *", "go build *", "go vet *"],
    };
  },
  async unchecked(files) {
    const used = modulesOf((await readText(files, "go.work")) ?? "").map((folder) => posix.join(folder, "."));
    return projectsBelow(files, ["go.mod"], /_test\.go$/).filter((folder) => !used.includes(folder));
  },
  runsTests: (call) => programOf(call) === "gotestsum" || (programOf(call) === "go" && call.words[1] === "test"),
  async stopsEarly({ words, variables }) {
    const flags = [...words, ...variables.flatMap((variable) => variable.split(/^GOFLAGS=|\s+/))];
    const flag = flags.find((word) => /^--?((test\.)?failfast(=true)?$|max-fails)/.test(word));
    return flag && stopsAtFailure(`\`${flag}\``);
  },
  select: async () => ({
    only: (paths) => [
      ...new Set(paths.filter((path) => path.endsWith(".go")).map((path) => `./${posix.dirname(path)}`)),
    ],
    chooses: /^["']?\.(\/|$)/,
    // `-count=1` bypasses the test cache, since a cached result would say nothing about flakiness.
    always: ["-count=1", "-vet=off"],
    bail: ["-failfast"],
    coverage: (folder) => ["-coverpkg=./...", `-coverprofile=${folder}/go.cover`],
    compiles: true,
  }),
};
