import { posix } from "node:path";
import { quote } from "shlex";
import { programOf } from "./shell.ts";
import { foldersWith, withSiblings } from "./source.ts";
import { readToml, type Toolchain } from "./toolchain.ts";

interface Nextest {
  profile: Record<string, { junit?: { path?: string } }>;
}

export const rust: Toolchain = {
  async detect(files) {
    if (!files.has("Cargo.toml")) return null;
    const { workspace } = await readToml<{ workspace: object }>(files, "Cargo.toml");
    const flags = `${workspace ? "--workspace " : ""}--no-fail-fast`;
    const { profile: profiles = {} } = await readToml<Nextest>(files, ".config/nextest.toml");
    const [profile, settings] = Object.entries(profiles).find(([, { junit }]) => junit?.path) ?? [];
    // A build script can set the `cfg` that compiles a test out.
    const buildScripts = foldersWith(files, "Cargo.toml").map((crate) => posix.join(withSiblings(crate), "build.rs"));
    return {
      checks: [
        profile
          ? {
              name: "cargo-test",
              command: `cargo nextest run --profile ${quote(profile)} ${flags}`,
              junit: `target/nextest/${profile}/${settings?.junit?.path}`,
            }
          : { name: "cargo-test", command: `cargo test ${flags}`, report: { format: "cargo" } },
      ],
      source: ["**/*.rs"],
      protect: ["**/tests/**", "**/Cargo.toml", ".cargo/**", ".config/nextest.toml", ...buildScripts],
      allow: ["cargo test", "cargo test *", "cargo build", "cargo check"],
    };
  },
  runsTests: (call) =>
    programOf(call) === "cargo" &&
    /^(test|t|nextest)$/.test(call.words.slice(1).find((word) => !/^[+-]/.test(word)) ?? "") &&
    !call.words.includes("--no-run"),
  async stopsEarly({ words }) {
    if (words.includes("--no-fail-fast") && !words.includes("--fail-fast")) return undefined;
    return "without `--no-fail-fast`, cargo stops the tests after a failure";
  },
};
