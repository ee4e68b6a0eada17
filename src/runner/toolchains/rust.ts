import { posix } from "node:path";
import { quote } from "shlex";
import { isWithin, projectsBelow } from "./nested.ts";
import { programOf } from "./shell.ts";
import { foldersWith, withSiblings } from "./source.ts";
import { readTexts, readToml, type Toolchain } from "./toolchain.ts";

interface Nextest {
  profile: Record<string, { junit?: { path?: string } }>;
}

interface Manifest {
  workspace: { exclude?: string[] };
}

const TESTED = /^\s*(#\[(\w+::)*test\b|#\[cfg\(test\)|\/\/[/!] *```)/m;

export const rust: Toolchain = {
  async detect(files) {
    if (!files.has("Cargo.toml")) return null;
    const { workspace } = await readToml<Manifest>(files, "Cargo.toml");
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
  async unchecked(files) {
    const { workspace } = await readToml<Manifest>(files, "Cargo.toml");
    const excluded = (workspace?.exclude ?? []).map((folder) => posix.join(folder, "."));
    const crates = projectsBelow(files, ["Cargo.toml"]);
    const manifests = await readTexts(
      files,
      crates.map((folder) => `${folder}/Cargo.toml`),
    );
    const apart = crates.filter(
      (folder) =>
        !workspace ||
        excluded.some((other) => isWithin(folder, other)) ||
        /^\[workspace\b/m.test(manifests.get(`${folder}/Cargo.toml`) ?? ""),
    );
    const code = files.paths.filter((path) => path.endsWith(".rs") && apart.some((folder) => isWithin(path, folder)));
    const tested = [...(await readTexts(files, code))].filter(([, text]) => TESTED.test(text));
    return apart.filter((folder) => tested.some(([path]) => isWithin(path, folder)));
  },
  runsTests: (call) =>
    programOf(call) === "cargo" &&
    /^(test|t|nextest)$/.test(call.words.slice(1).find((word) => !/^[+-]/.test(word)) ?? "") &&
    !call.words.includes("--no-run"),
  async stopsEarly({ words }) {
    if (words.includes("--no-fail-fast") && !words.includes("--fail-fast")) return undefined;
    return "without `--no-fail-fast`, cargo stops the tests after a failure";
  },
  // `--tests` skips doctests and examples, which are slow since each is a program of its own.
  select: async ({ words }) => ({
    only: (paths) => (paths.some((path) => path.endsWith(".rs")) && !words.includes("--doc") ? ["--tests"] : []),
    noBail: /^--no-fail-fast$/,
    compiles: true,
  }),
};
