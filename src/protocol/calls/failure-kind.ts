/** Tells kinds of failure apart, from what a call ran and what it printed. Pure. */

import { isCheck, type Role } from "./commands.ts";
import { rolesOfName } from "./intent.ts";
import { type CallStatus, CLAUDE_REFUSAL, type FailureKind } from "./record.ts";

/** Of a long output, only this much at each end is read. */
const ENDS = 20_000;
/** A check that prints less than this has hardly run. */
const SHORT = 500;
/** Exit codes from here on are those of a signal. */
const KILLED = 128;
const anyOf = (flags: string, ...patterns: RegExp[]) =>
  new RegExp(patterns.map(({ source }) => source).join("|"), flags);

const CANCELLED = /^(Sibling tool call errored|Cancelled: parallel tool call)/i;
const NO_MATCH =
  /^(\(?(Bash completed with )?no (output|content)\)?|\(empty\)|No (files|matches) (found|matched).{0,200})?$/is;
const EXIT_CODE = /^exit code:? (-?\d+):?\s*/i;

/** What a shell's start-up files complain of. It comes before every command's output, and is about none of them. */
export const START_UP_NOISE =
  /^(\S{0,300}\/)?(\.(bashrc|bash_profile|profile|zshrc|zshenv|zprofile)|snapshot-[\w-]{1,60}\.sh):.*\n?/gm;

/** What task runners and scripts put before a line, as in `[lint] ` and `@shop/api:test: `. */
const LABEL = /^(\[[\w:.-]{1,60}\]|[\w@/.-]{1,60}:[a-z][\w:-]{0,40}:) (?=.)/gm;

/** What test runners, linters and compilers print of a fault. */
const FAULT = anyOf(
  "m",
  /^\s{0,8}(--- FAIL|FAIL(ED)?\b|\(fail\) |\[ FAIL [1-9]|[1-9]\d* errors?(, |$)|not ok \d|panic: |Failed tests?:|Found [1-9]\d* errors?|[1-9]\d* issues?:|Failed: +[1-9]\d*$)/,
  /(^|Tests?:?|Files|Suites:|[,;|=\]]) {0,8}[1-9]\d* (tests? )?(fail(ed|ing|ures?)?)\b(?! (?!in \d)[a-z])|^(ℹ|#) fail [1-9]|(test result:|\.\.\.) FAILED|BUILD FAIL(ED|URE)|(Failures:|Failed! .{0,4}Failed:) +[1-9]/,
  /\berror( TS\d+|\[E\d+\]| CS\d+):|^error: (could not compile|test failed)|\b[1-9]\d* problems? \([1-9]\d* errors?|^(E +)?AssertionError|^Failed to compile/,
  /^(vet: )?[\w./\\-]{1,300}\.(go:\d+:\d+|(pyi?|c|cc|cpp|h|java|swift|kt):\d+(:\d+)?: error|py:\d+:\d+: [A-Z]{1,4}\d{3,4}):? /,
  /^[\w /-]{1,80}\tfail\t|^husky - [\w-]+ (script failed|hook exited)|^- hook id: /,
  /: FAIL code \d|Code style issues found|^Summary: [1-9]\d* error|Some errors were emitted|[1-9]\d* offenses? detected/,
  /\b[1-9]\d* errors? in [\d.]+s\b|\.{3}Failed$|^ *[1-9]\d* Error\(s\)|^error: .{1,300}\n +--> /,
);
const TASK_FAILED = anyOf(
  "m",
  /^ERROR task failed|^make(\[\d+\])?: \*\*\* .{0,200}Error \d|ELIFECYCLE|^error: [Rr]ecipe .{0,80} failed/,
  /^error: script .{0,80} exited with code|^ ?ERROR +run failed: |^npm error Lifecycle script|^error Command failed with exit code/,
);

/** A program that is missing or cannot start, no network, no sign-in, no room, or no right to act. */
export const BROKEN = anyOf(
  "im",
  /command not found|: \d+: [\w.+-]{1,40}: not found|not recognized as (an internal|the name of|a name of)|executable file not found/,
  /posix_spawn|spawn \S{1,300} (ENOENT|EACCES)|cannot execute|bad interpreter|error while loading shared libraries|No module named \w+$/,
  /ENOSPC|No space left on device|Read-only file system|Operation not permitted|Too many open files|Cannot allocate memory/,
  /Could not resolve host|\bENOTFOUND\b|EAI_AGAIN|"https:\S{1,300}": EOF$|ECONNREFUSED|Network is unreachable|Temporary failure in name resolution|error connecting to/,
  /(Cannot|failed to) connect to the Docker (daemon|API)|Permission denied \(publickey|Authentication failed|gh auth login|not logged in|are not trusted/,
  /Failed to spawn: |Could not locate executable|Is it installed\?|there is no package called|Author identity unknown/,
  /failed in sandbox|sandbox denied|gpg failed to sign|^error: 1Password: |MCP server .{0,80} (not connected|requires re-authorization)/,
);

/** A command that never got to its work. */
const MISUSE = anyOf(
  "im",
  /^\(eval\):|^(\/\S+\/)?(ba|z)?sh: |^(error: )?(unknown|unrecognized) (flag|option|argument|command)|flag provided but not defined|^usage: /,
  /no task \S+ found|Missing script|No rule to make target|directory not found|no Go files in|No test files found|no tests ran/,
  /^Command timed out|matched no packages|did not match any packages|Script not found|does not contain recipe|(cannot find|does not contain) main module|ERR_PNPM_\w*NO_SCRIPT|^npm error code ENOENT|file or directory not found/,
);
/** The first line of a failure whose exit code a pipe has hidden. */
const COMPLAINT =
  /^(fatal: |error: |Error: |\(eval\):|(\/\S{1,100}\/)?[\w.-]{1,20}: .{0,300}(No such file or directory|command not found))/;
const ANY_COMPLAINT = anyOf("im", COMPLAINT, MISUSE);

function kindOfError(roles: Role[], text: string, code?: string): FailureKind {
  const runsCheck = roles.some((role) => isCheck(role) || role === "format");
  if (roles.includes("search") && NO_MATCH.test(text) && Number(code ?? 1) < KILLED) return "no_match";
  if (/^Command timed out/.test(text)) return "tool";
  // A test may well print "connection refused", so its own verdict comes first.
  if (FAULT.test(text) && !/\[setup failed\]/.test(text)) return "check";
  if (BROKEN.test(text)) return "environment";
  // A search exits with 1 if it finds nothing, whatever the commands before it have printed.
  if (code === "1" && roles.at(-1) === "search" && !runsCheck && !ANY_COMPLAINT.test(text)) return "no_match";
  return runsCheck && !MISUSE.test(text) ? "check" : "tool";
}

function kindOfSuccess(roles: Role[], text: string): FailureKind | undefined {
  // A check that ends its line has given the line its own exit code.
  const isHiddenBy = (runs: (role: Role) => boolean) =>
    roles.some((role, at) => runs(role) && roles.slice(at).some((later) => !runs(later)));
  const isProjects = isHiddenBy((role) => isCheck(role) || role === "format");
  const mayBeHidden = isProjects || isHiddenBy((role) => role === "program");
  if (mayBeHidden && (FAULT.test(text) || TASK_FAILED.test(text))) return kindOfError(roles, text);
  if (isProjects && text.length < SHORT && BROKEN.test(text)) return "environment";
  if (isProjects && text.length < SHORT && MISUSE.test(text)) return "tool";
  if (roles.findLast((role) => role !== "filter") === "search" && NO_MATCH.test(text)) return "no_match";
  const isHidden = roles.length > 1 && roles[0] !== "filter" && COMPLAINT.test(text);
  const kind = isHidden ? kindOfError(roles, text) : undefined;
  // Passing tests may log an error too.
  return kind === "check" && roles.some(isCheck) ? undefined : kind;
}

/**
 * Why a call failed, or undefined if it did not. A success has a kind too if its output shows a failure that its exit
 * code hid, or that a search found nothing. `output` is undefined if it is not known.
 */
export function failureKindOf(status: CallStatus, roles: Role[], output: string | undefined): FailureKind | undefined {
  if (status === "refused") return "refusal";
  if (status === "partial" || (status === "success" && (roles.length === 0 || output === undefined))) return undefined;
  const whole = output ?? "(unknown)";
  const text = (whole.length > 2 * ENDS ? `${whole.slice(0, ENDS)}\n${whole.slice(-ENDS)}` : whole)
    // biome-ignore lint/suspicious/noControlCharactersInRegex: colour codes begin with ESC
    .replace(/<\/?tool_use_error>|\r|\u001b\[[\d;]*m/g, "")
    .replace(START_UP_NOISE, "")
    .replace(LABEL, "")
    .trim();
  if (status === "success") return kindOfSuccess(roles, text);
  if (CLAUDE_REFUSAL.test(text)) return "refusal";
  return CANCELLED.test(text)
    ? "cancelled"
    : kindOfError(roles, text.replace(EXIT_CODE, ""), EXIT_CODE.exec(text)?.[1]);
}

/** The kind of a call of which only the logged name and error are known. */
export const kindOfLogged = (status: CallStatus, name: string, error?: string | null) =>
  status === "success" ? undefined : failureKindOf(status, rolesOfName(name), error ?? undefined);
