import { LIMITS } from "../../platform/limits.ts";
import { failureKindOf } from "../../protocol/calls/failure-kind.ts";
import { familyOf } from "../../protocol/calls/families.ts";
import type { Intent } from "../../protocol/calls/intent.ts";
import type { Origin } from "../../protocol/calls/record.ts";
import { pathWithin, type Repository } from "../repository.ts";
import type { Result } from "./format.ts";

/** Who made a call or wrote a message, and where. */
export interface Setting {
  agent?: string;
  model?: string;
  repository?: Repository;
}

export const originOf = ({ agent, model, repository }: Setting): Origin => ({ agent, model, repo: repository?.name });

/** Whether a call edits a file that agents ask about even when they accept edits: outside their folder, or a setting. */
function editsElsewhere({ name, path }: Intent, repository?: Repository): boolean {
  if (!path || !repository || familyOf(name) !== "edit") return false;
  return /^$|^\.(git|claude|codex)\//.test(pathWithin(repository, path) ?? "");
}

/** The fields of a call that its arguments, its result and its setting give. */
export function describeCall(intent: Intent, { resultStatus, error, output }: Result, setting: Setting) {
  const { repository } = setting;
  const keepsPath = process.env.WAYBILL_KEEP_PATHS === "1" && resultStatus === "error";
  const path = keepsPath && repository && intent.path ? pathWithin(repository, intent.path) : undefined;
  const kind = failureKindOf(resultStatus, intent.roles, error ?? output);
  return {
    ...originOf(setting),
    toolName: intent.name,
    resultStatus,
    // What a program that could not start printed is an error, even behind a pipe.
    error: error ?? (kind === "environment" ? output : undefined),
    kind,
    harmless: intent.isHarmless || (editsElsewhere(intent, repository) ? false : undefined),
    path: path && path.length <= LIMITS.nameLength ? path : undefined,
  };
}
