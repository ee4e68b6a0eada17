import { homedir } from "node:os";
import { delimiter, join, resolve } from "node:path";
import { defineConfig } from "vitest/config";

export default defineConfig({
  test: {
    include: ["test/toolchains/**/*.test.ts"],
    maxWorkers: 2,
    testTimeout: 300_000,
    hookTimeout: 300_000,
    env: {
      // Where .ci/install-tools puts its programs.
      PATH: [resolve(".toolchains/bin"), process.env.PATH].join(delimiter),
      // Tests have a HOME of their own, in which rustup would find no toolchain.
      RUSTUP_HOME: process.env.RUSTUP_HOME ?? join(homedir(), ".rustup"),
    },
  },
});
