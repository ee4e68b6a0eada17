import { CONFIG_FILE } from "./config.ts";

/**
 * The version of what runners and servers say to each other. A runner gives its own when it connects, and is sent only
 * jobs that it understands. One that gives none speaks version 1, of release 0.1.0. Version 2 added folders and
 * passes, version 3 the proof, and version 4 the report on a cancelled job.
 */
export const PROTOCOL = 4;

const isObject = (value: unknown): value is Record<string, unknown> => typeof value === "object" && value !== null;

/** Converts protocol 1 evidence, which had a field for each pass, to a list of passes. Returns other input as it is. */
export function upgradeEvidence(given: unknown): unknown {
  if (!isObject(given) || !isObject(given.delivered)) return given;
  const { delivered, original, ...rest } = given;
  const passes = [
    { ...delivered, purpose: "delivered" },
    ...(isObject(original) ? [{ ...original, purpose: "base_tests" }] : []),
  ];
  return { ...rest, tree: given.delivered.tree, passes };
}

const NEWER_KEYS =
  /Unrecognized keys?: .*"(source|unchecked|knownFailures|env|report|require|proofBudgetMs|shareSource)"/;

/** Adds advice to upgrade to a runner's error, if the cause is a configuration key that the runner is too old for. */
export function explainRunnerError(message: string): string {
  const [, key] = NEWER_KEYS.exec(message) ?? [];
  return key && message.startsWith(`Invalid ${CONFIG_FILE}`)
    ? `"${key}" in ${CONFIG_FILE} needs a newer runner. Upgrade waybill where the runner is, and restart it. (${message})`
    : message;
}
