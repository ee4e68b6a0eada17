/** What a shell command is for, by its name. */

import { maskSecrets } from "../../platform/secrets.ts";
import type { ShellCommand } from "./shell.ts";

/** Programs whose next word names one of the project's scripts, or a program that it has installed. */
const TASK_RUNNER =
  /^((npm|pnpm|yarn|bun|uv|poetry) run|(npm|pnpm|bundle) exec|deno task|pnpm|yarn|bun|cargo|make|just|task|rake|poe|gradlew?)$/;
/** The same, after the word `run`. */
const WITH_RUN = /^(mise|turbo|nx|composer|pdm|hatch|pipenv|pixi|moon)$/;
const SCRIPT = /^[a-z][\w:-]{0,29}$/i;
const GH_ACTION =
  /^(checkout|checks|close|comment|create|delete|diff|edit|list|merge|ready|rerun|review|status|view|watch)$/;

const TESTS =
  /^(tests?|e2e|specs?|pytest|unittest|jest|vitest|mocha|rspec|phpunit|nextest|ctest|tox|playwright|gotestsum)$/;
const CHECKS =
  /^(lint|check|verify|validate|typecheck|vet|build|compile|clippy|tsc|eslint|biome|ruff|mypy|pyright|flake8|pylint|rubocop|shellcheck|staticcheck|checks)$/;
const FORMATTERS = /^(fmt|format|gofmt|prettier|black|fix)$/;
const SEARCHES = /^([ef]?grep|rg|ag|ack|find|fd|git grep|pgrep|which|command)$/;
const READS =
  /^(ls|pwd|ps|wc|tree|stat|file|diff|git (status|diff|log|show|blame|ls-files|ls-tree|rev-parse|rev-list|merge-base|cat-file|describe)|gh (pr|issue|run|repo|release) (view|list|diff|status|checks|watch)|go (doc|list|env|version))$/;
/** What prints a file or shapes another command's output. */
const FILTERS = /^(cat|nl|head|tail|sort|uniq|cut|tr|jq|echo|printf|sleep)$/;

/**
 * `test`, `check` and `format` run the project's tools. `search`, `read` and `filter` change nothing. A
 * `program` is any other whose errors a line goes on to read, so that it may be a check by an unknown name.
 */
export type Role = "test" | "check" | "format" | "search" | "read" | "filter" | "program" | "other";

/** A command's role. `name` is as `nameOf` gives it. */
export function roleOf(name: string): Role {
  if (SEARCHES.test(name)) return "search";
  if (READS.test(name)) return name === "gh pr checks" ? "check" : "read";
  if (FILTERS.test(name)) return "filter";
  if (/^(test$|(git|gh|docker|podman|pip3?) )/.test(name)) return "other";
  const words = name.split(/[ :_.-]|(?<=[a-z])(?=[A-Z])/).map((word) => word.toLowerCase());
  const has = (pattern: RegExp) => words.some((word) => pattern.test(word));
  if (has(/^(deploy|release|publish|push|reset|clean|seed|migrate|update|install|setup|watch)$/)) return "other";
  return has(FORMATTERS) && !words.includes("check") ? "format" : has(TESTS) ? "test" : has(CHECKS) ? "check" : "other";
}

/** Programs whose output is another's, or is about something else than the work at hand. */
const RELAYS =
  /^(git|gh|glab|ssh|curl|wget|sed|awk|kubectl|journalctl|tmux|claude|codex|gemini|(docker|podman)[ -](logs|compose))\b/;

/** A command's role in its line. */
export const roleIn = ({ name, role, words }: ShellCommand & { name: string; role: Role }): Role =>
  role === "other" && words.includes("2>&1") && !RELAYS.test(name) ? "program" : role;

export const isCheck = (role: Role) => role === "test" || role === "check";

/** The first word that is no option. One that may be an option's value is taken only if it names a check. */
function scriptIn(args: string[]): string | undefined {
  for (const [at, arg] of args.entries()) {
    if (arg.startsWith("-") || arg.includes("=")) continue;
    const mayBeValue = /^-[^=]*$/.test(args[at - 1] ?? "");
    const isName = SCRIPT.test(arg) && maskSecrets(arg) === arg;
    if (!mayBeValue) return isName ? arg : undefined;
    if (isName && (arg === "test" || roleOf(arg) !== "other")) return arg;
  }
}

/** A command's program and subcommand, and the script that it runs: `git push`, `mise run lint`, `gh pr view`. */
export function nameOf({ program = "", args }: ShellCommand): string {
  const [, subcommand] = program.split(" ");
  const rest = subcommand ? args.slice(args.indexOf(subcommand) + 1) : args;
  if (/^gh (pr|issue|run|repo|release)$/.test(program))
    return GH_ACTION.test(rest[0] ?? "") ? `${program} ${rest[0]}` : program;
  const hasRun = WITH_RUN.test(program) && rest[0] === "run";
  const script = hasRun ? scriptIn(rest.slice(1)) : (TASK_RUNNER.test(program) || program === "mise") && scriptIn(rest);
  return [program, hasRun && "run", script].filter(Boolean).join(" ");
}
