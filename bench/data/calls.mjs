// Seeded agent traffic: a few tools do most of the work, each has its usual successors, and errors get retried.
import { seeded } from "../../test/support/random.mjs";

const words = (text) => text.split(/,\s*/);
export const TOOLS = words(`Read, Edit, Grep, Bash:npm test, Write, Glob, TodoWrite, Bash:git status, Bash:ls,
  Bash:git diff, Bash:cat, Bash:npm run, Bash:python, Bash:grep, Bash:git add, Bash:git commit, Bash:find, Task,
  Bash:pytest, MultiEdit, Bash:node, WebFetch, Bash:git log, Bash:sed, Bash:npm install, WebSearch, Bash:git push,
  Bash:curl, Bash:mkdir, Bash:rm, Bash:git checkout, Bash:cargo test, Bash:cargo build, Bash:make, Bash:go test,
  Bash:docker build, Bash:pip install, Bash:git pull, Bash:git stash, Bash:git rebase, Bash:mv, Bash:cp, Bash:jq,
  Bash:head, Bash:tail, Bash:wc, Bash:chmod, Bash:tsc, NotebookEdit, BashOutput, KillShell, ExitPlanMode,
  mcp__github__get_issue, mcp__github__create_pull_request, mcp__github__search_code, mcp__browser__navigate,
  mcp__browser__click, mcp__browser__screenshot, mcp__postgres__query, mcp__docs__search`);

export const ERRORS = words(`File does not exist: @, String to replace not found in @, Error: # tests failed,
  File has not been read yet, Command timed out after #s, Permission denied: @, Cannot find module '@',
  SyntaxError: unexpected token at line #, TypeError: cannot read properties of undefined, No such file or directory: @,
  Found # matches of the string to replace, File has been modified since read, fatal: not a git repository,
  error: failed to push some refs, CONFLICT: merge failed in @, Connection refused on port #, Request failed with status #,
  File content exceeds # tokens, AssertionError: expected # to equal #, ModuleNotFoundError: no module named @,
  error TS#: type is not assignable, Could not resolve dependency, command not found, No space left on device,
  Invalid regular expression, Address already in use :#, Rate limit exceeded, Element not found on the page,
  relation does not exist, error: could not compile @, No rule to make target @, pre-commit hook failed,
  JavaScript heap out of memory, Authentication failed, Invalid input parameters, EISDIR: illegal operation on @`);

const SESSIONS_AT_ONCE = 8;

/** An index below `length`, by Zipf's law. */
function zipf(length, exponent) {
  let total = 0;
  const bounds = Array.from({ length }, (_, rank) => (total += (rank + 1) ** -exponent));
  return (random) => {
    const point = random() * total;
    return bounds.findIndex((bound) => point < bound);
  };
}
const anyTool = zipf(TOOLS.length, 1.1);
const anyError = zipf(ERRORS.length, 1);
const anyHabit = zipf(4, 1.3);

const world = seeded(1);
const HABITS = TOOLS.map(() => ({
  successors: Array.from({ length: 4 }, () => anyTool(world)),
  errors: Array.from({ length: 4 }, () => ERRORS[anyError(world)]),
  errorRate: 0.015 + 0.105 * world(),
}));

/** Gives `take(length, from, to)`, which goes on with the sessions that are open. Different seeds share no id. */
export function traffic(seed, sessionsAtOnce = SESSIONS_AT_ONCE) {
  const random = seeded(seed);
  const hex = () =>
    random
      .below(2 ** 32)
      .toString(16)
      .padStart(8, "0");
  const newSession = () => ({
    id: `${hex()}-${hex()}-${hex()}-${hex()}`,
    length: Math.ceil(Math.exp(3.9 + 0.9 * random.normal())),
    position: 0,
    tool: anyTool(random),
    error: undefined,
  });
  const open = Array.from({ length: sessionsAtOnce }, newSession);

  function next(timestamp) {
    const slot = random.below(open.length);
    if (open[slot].position === open[slot].length) open[slot] = newSession();
    const session = open[slot];
    const retries = session.error !== undefined && random() < 0.4;
    if (!retries) session.tool = random() < 0.75 ? HABITS[session.tool].successors[anyHabit(random)] : anyTool(random);
    const { errors, errorRate } = HABITS[session.tool];
    if (random() >= (retries ? 0.45 : errorRate)) session.error = undefined;
    else if (!retries) session.error = errors[anyHabit(random)];
    return {
      id: `${session.id}:${session.position}`,
      sessionId: session.id,
      position: session.position++,
      timestamp,
      toolName: TOOLS[session.tool],
      resultStatus: session.error ? "error" : "success",
      durationMs: Math.round(Math.exp(5.5 + 1.5 * random.normal())),
      error: session.error?.replaceAll("@", () => `src/${hex()}.ts`).replaceAll("#", () => random.below(500)),
    };
  }
  return (length, from, to = from) =>
    Array.from({ length }, (_, at) => next(Math.floor(from + ((to - from) * at) / length)));
}
