export { baseTestsOf } from "./base-tests.ts";
export type { Edits, TreeChange } from "./change.ts";
export { compareTestCode, type NewTest } from "./compare.ts";
export { testMatcher } from "./harness.ts";
