import { programOf } from "./shell.ts";
import { sourceOf } from "./source.ts";
import { readTexts, stopsAtFailure, type Toolchain } from "./toolchain.ts";

const BUILD = "build/waybill";

export const cmake: Toolchain = {
  async detect(files) {
    if (!files.has("CMakeLists.txt")) return null;
    const lists = await readTexts(
      files,
      files.paths.filter((path) => /(^|\/)CMakeLists\.txt$|\.cmake$/.test(path)),
    );
    const enablesTests = /^[ \t]*(enable_testing\s*\(|include\s*\(\s*CTest\s*\))/im;
    if (![...lists.values()].some((text) => enablesTests.test(text))) return null;
    // The report's path is relative to the test directory.
    const ctest = `ctest --test-dir ${BUILD} --output-on-failure --no-tests=error --output-junit junit.xml`;
    const code = /\.(c|cc|cpp|cxx|cu|h|hh|hpp|hxx|m|mm|f90)$/i;
    return {
      checks: [
        {
          name: "ctest",
          command: `cmake -S . -B ${BUILD} && cmake --build ${BUILD} && ${ctest}`,
          junit: `${BUILD}/junit.xml`,
        },
      ],
      source: sourceOf(files, { code, usual: ["src", "include", "lib"] }),
      protect: [
        "**/test/**",
        "**/tests/**",
        "**/{test_*,*_test}.{c,cc,cpp}",
        "test*.*",
        "**/CMakeLists.txt",
        "**/*.cmake",
        "CMakePresets.json",
      ],
      allow: ["cmake --build *", "ctest", "ctest *"],
    };
  },
  runsTests: (call) => programOf(call) === "ctest",
  async stopsEarly({ words }, files) {
    if (words.includes("--stop-on-failure")) return stopsAtFailure("`--stop-on-failure`");
    if (!words.some((word) => word.startsWith("--preset"))) return undefined;
    const presets = (await readTexts(files, ["CMakePresets.json"])).get("CMakePresets.json") ?? "";
    return /"stopOnFailure"\s*:\s*true/.test(presets)
      ? stopsAtFailure("`stopOnFailure` in CMakePresets.json")
      : undefined;
  },
};
