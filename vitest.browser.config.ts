import { defineConfig } from "vitest/config";

export default defineConfig({
  test: { include: ["test/browser/**/*.test.ts"], maxWorkers: 1, testTimeout: 60_000, hookTimeout: 90_000 },
});
