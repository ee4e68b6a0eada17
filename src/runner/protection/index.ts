export { baseTestsOf } from "./base-tests.ts";
export type { Edits, TreeChange } from "./change.ts";
export { compareTestCode } from "./compare.ts";
export { testMatcher } from "./harness.ts";
