/** Chooses a run's base commit and configuration, and checks later that they still apply. */

export { configAt, parseConfig, sameConfig } from "./base/config.ts";
export { defaultBranchOf } from "./base/default-branch.ts";
export { mergeBase } from "./base/history.ts";
export { assertOwnConfig } from "./base/own-config.ts";
export { type PinOptions, pin } from "./base/pin.ts";
export { switchedTo } from "./base/switched.ts";
