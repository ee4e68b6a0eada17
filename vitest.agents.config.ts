import { defineConfig } from "vitest/config";

export default defineConfig({
  test: { include: ["test/agents/**/*.test.ts"], maxWorkers: 2, testTimeout: 300_000, hookTimeout: 300_000 },
});
