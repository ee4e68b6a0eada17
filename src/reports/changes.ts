/** The one change that answers each cause of lost time. Null where none is known. Pure. */

import { BUILTIN } from "../platform/caller.ts";
import { oneLine } from "../platform/text.ts";
import { partsOfName } from "../protocol/calls/intent.ts";
import type { Change } from "../protocol/reports/advice.ts";

/** Others wrote the log, so only a name of this form is put into a rule. */
export const isPlainName = (name: string) => /^\w[\w.:+-]*( [\w.:+-]+){0,3}$/.test(name);

const code = (text: string) => `\`${oneLine(text).replaceAll("`", "'")}\``;
export const codeList = (texts: string[]) => texts.map(code).join(", ");

export const agentsLine = (line: string): Change => ({
  type: "agents_md",
  action: "Add to AGENTS.md or CLAUDE.md",
  text: `- ${line}`,
});
const allowing = (action: string, text: string): Change => ({ type: "allow_rule", action, text });
const claudeSettings = (permissions: object) =>
  allowing("Merge into .claude/settings.json", JSON.stringify({ permissions }));

export function allowEdits(agent: string | null): Change | null {
  if (agent === "claude") return claudeSettings({ defaultMode: "acceptEdits" });
  if (agent === "codex") return allowing("Add to ~/.codex/config.toml", 'sandbox_mode = "workspace-write"');
  return agent === "copilot" ? allowing("Start Copilot CLI with", "--allow-tool write") : null;
}

export function allowCommands(agent: string | null, commands: string[]): Change | null {
  if (agent === "claude") return claudeSettings({ allow: commands.map((command) => `Bash(${command}:*)`) });
  if (agent === "copilot")
    return allowing(
      "Start Copilot CLI with",
      commands.map((command) => `--allow-tool 'shell(${command}:*)'`).join(" "),
    );
  const rules = commands.map(
    (command) => `prefix_rule(pattern = ${JSON.stringify(command.split(" "))}, decision = "allow")`,
  );
  return agent === "codex" ? allowing("Add to ~/.codex/rules/default.rules", rules.join("\n")) : null;
}

/** Commands whose name says nothing of what they run, so that a rule for one would stop far more than was refused. */
const RUNS_ANYTHING =
  /^(python[\d.]*|node|deno|bun|tsx|ruby|perl|php|java|(ba|z)?sh|pwsh|npx|bunx|uvx|env|sudo|xargs|echo|cat|git|gh|go|cargo|docker|make|p?npm|yarn|\w+ (run|exec|dlx))$/;
/** Options between a command's words, each perhaps with a value. */
const OPTIONS = String.raw`( -\S+( [^-]\S*)?)* `;

/** The server whose policy can refuse a tool, and what that policy has to name: an MCP tool, or a command. */
function refusable(name: string): { server: string; subject: string } | null {
  const command = partsOfName(name).commands.at(-1);
  const [, server, tool] = /^mcp__([\w.-]+?)__([\w.-]+)$/.exec(name) ?? [];
  if (server && tool) return { server, subject: tool };
  return command && isPlainName(command) && !RUNS_ANYTHING.test(command) ? { server: BUILTIN, subject: command } : null;
}

const denial = (command: string) => `
      - name: "${command}"
        conditions: [{ path: args.command, op: regex, value: '^${command.replace(/[.+]/g, "\\$&").replaceAll(" ", OPTIONS)}( |$)' }]
        on_deny: "People here refuse ${command}. Ask your user for another way."`;

/** A whole policy that refuses a tool, and those of `others` that are the same server's, since it can have only one. */
export function denyPolicy(name: string, others: string[] = []): Change | null {
  const { server } = refusable(name) ?? {};
  if (!server) return null;
  const own = [name, ...others].flatMap((one) => refusable(one) ?? []).filter((one) => one.server === server);
  const subjects = [...new Set(own.map(({ subject }) => subject))].sort();
  const rules =
    server === BUILTIN
      ? `when_down: allow\ntools:\n  shell:\n    deny_if:${subjects.map(denial).join("")}`
      : `hide: ${JSON.stringify(subjects)}`;
  return {
    type: "policy_rule",
    action: `Save as refused-${server}.yaml, and run "waybill policy apply refused-${server}.yaml --server ${server}". That replaces the policy, so if you have one, add these rules to it instead`,
    text: `# A starting policy for ${server}: it allows all but what people here refuse.\nversion: "1"\ndefault: allow\n${rules}`,
  };
}

const MISSING =
  /command not found: ([\w.+-]+)|(\w[\w.+-]*): (?:command )?not found(?!: )|'([\w.+-]+)' is not recognized|"([\w.+-]+)": executable file not found|(?:Failed to (?:spawn: `|run )|Could not locate executable `)([\w+-]+)/;
const UNSTARTED = /posix_spawn '[^']*?([\w.+-]+)'|spawn \S*?([\w.+-]+) E[A-Z]+/;
const REPAIRS: [RegExp, string][] = [
  [/gh auth login/, "Sign in with `gh auth login`."],
  [
    /1Password|failed to sign/,
    "Unlock the key that signs commits before the agent starts, and keep it unlocked while it works.",
  ],
  [/Author identity unknown/, "Set `user.name` and `user.email` with `git config --global`."],
  [/Docker daemon|docker API/, "Start Docker before the agent."],
  [/are not trusted/, "Run `mise trust` in each checkout and worktree."],
  [/ENOSPC|No space left/, "Free some disk space."],
  [/publickey/, "Load an SSH key with `ssh-add` before starting the agent."],
  [
    /resolve host|ENOTFOUND|EAI_AGAIN|unreachable|name resolution|error connecting/,
    "Give the agent's sandbox the network, or fetch what it needs beforehand.",
  ],
];

export function repair(error: string): Change | null {
  const named = (pattern: RegExp) => pattern.exec(error)?.slice(1).find(Boolean);
  const [missing, unstarted, module] = [MISSING, UNSTARTED, /No module named ([\w.]+)/].map(named);
  const text =
    (missing &&
      `Install ${code(missing)} or, if it is there, add its folder to the PATH with which the agent is started.`) ||
    (unstarted &&
      `Reinstall ${code(unstarted)}, and restart open agent sessions after each upgrade: they go on starting it from a path that is gone.`) ||
    (module && `Install the Python module ${code(module)} for the interpreter on the agent's PATH.`) ||
    REPAIRS.find(([pattern]) => pattern.test(error))?.[1];
  return text ? { type: "install", action: "On the machines of those sessions", text } : null;
}

/** Lines for AGENTS.md, by the error that each prevents. */
const LINES: [RegExp, (subject: string, found: RegExpExecArray) => string][] = [
  [
    /has not been read yet|modified since read/i,
    () => "Read a file before you edit it, and again after a formatter or another program has changed it.",
  ],
  [
    /String to replace not found|Failed to find expected lines|0 occurrences found|^No match found/i,
    () => "Copy the text to replace from a fresh read of the file, and keep it short.",
  ],
  [/Found \d+ matches/i, () => "Give an edit enough lines around it to match in one place only."],
  [/exceeds maximum allowed/i, () => "Search a large file first, then read only the lines that you need."],
  [
    /(?:unknown|unrecognized) (?:flag|option|argument):? ['`]?([\w-]+)/i,
    (subject, [, flag = ""]) => `${subject} has no option ${code(flag)}.`,
  ],
  [
    /no task ([\w:-]+) found|Missing script: "?([\w:-]+)|No rule to make target '([\w:-]+)/,
    (_, found) => `There is no task ${code(found.slice(1).join(""))}. List the tasks before you run one.`,
  ],
  [
    /(?:unknown|unrecognized) (?:sub)?command:? ['"`]([\w-]+)/i,
    (subject, [, name = ""]) => `${subject} has no command ${code(name)}.`,
  ],
  [
    /^Unknown skill: ([\w:-]+)|^Agent type '([\w:-]+)' not found/,
    (_, found) => `There is no skill or agent ${code(found.slice(1).join(""))}.`,
  ],
  [
    /^Command timed out/im,
    (subject) => `${subject} outlasts the usual time limit. Give it a longer one, or run it in the background.`,
  ],
  [/no matches found/, () => "The shell is zsh: quote every argument that has `*`, `?` or `[`."],
  [/does not exist|No such file/i, () => "Do not guess a file's path: find it by a search or a listing first."],
];

/** The line that prevents a tool's error, if one is known. `paths` are the files that the error was most about. */
export function prevent(name: string, error: string, paths: string[]): Change | null {
  const { tool, commands } = partsOfName(name);
  const files = paths.length > 0 ? ` This goes wrong most with ${codeList(paths)}.` : "";
  for (const [pattern, line] of LINES) {
    const found = pattern.exec(error);
    if (found) return agentsLine(line(code(commands.at(-1) ?? tool), found) + files);
  }
  return null;
}
