/** What a run is measured against, and whether that still holds. */

export { configAt, parseConfig, sameConfig } from "./base/config.ts";
export { defaultBranchOf } from "./base/default-branch.ts";
export { mergeBase } from "./base/history.ts";
export { assertOwnConfig } from "./base/own-config.ts";
export { type PinOptions, pin } from "./base/pin.ts";
export { switchedTo } from "./base/switched.ts";
