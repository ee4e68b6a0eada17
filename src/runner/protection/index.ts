export { baseTestsOf } from "./base-tests.ts";
export type { TreeChange } from "./change.ts";
export { compareTestCode } from "./compare.ts";
export { testMatcher } from "./harness.ts";
