import { fields } from "../platform/loose-json.ts";
import { resolve } from "../protocol/policy/paths.ts";
import type { KnownTool } from "./advice.ts";
import type { ToolCall } from "./decide.ts";
import { simpleCommandsIn } from "./shell/commands.ts";

/** The agents' own tools, under one set of names. */

export const BUILTIN_TOOLS: KnownTool[] = [
  { name: "shell", risk: "Execute", lists: ["words", "flags", "paths"] },
  { name: "read", risk: "Read", lists: ["paths"] },
  { name: "search", risk: "Read", lists: ["paths"] },
  { name: "edit", risk: "Write", lists: ["paths"] },
  { name: "fetch", risk: "Read" },
  { name: "web_search", risk: "Read" },
  { name: "agent", risk: "Read" },
  { name: "plan", risk: "Read" },
];

export interface Folders {
  cwd?: string;
  root?: string;
  home?: string;
}

/** A call of an agent's own tool as a policy judges it: paths made absolute, and a shell line taken apart. */
export function builtinCall(tool: string, given: unknown, { cwd, root, home }: Folders): ToolCall {
  const risk = BUILTIN_TOOLS.find(({ name }) => name === tool)?.risk ?? "Write";
  const { command, paths } = fields(given);
  const absolute = Array.isArray(paths) && { paths: paths.map((path) => resolve(String(path), cwd, home)) };
  const call = { tool, risk, args: { ...fields(given), ...absolute }, place: { root, home } };
  if (tool !== "shell") return call;
  // The folder is part of what a person approves.
  return {
    ...call,
    args: { command, cwd },
    parts: typeof command === "string" ? simpleCommandsIn(command, { cwd, home }) : [{}],
  };
}

export const SUGGESTED_BUILTIN = String.raw`# A starting policy for builtin: the agents' own shell and file tools. It stops mistakes, and is no sandbox.
# Try it with ${"`waybill policy apply FILE --server builtin --shadow`"} before putting it in force.
version: "1"
default: allow
# While Waybill cannot be asked. With deny, agents can do nothing until it is back.
when_down: allow
tools:
  shell:
    deny_if:
      - name: force push
        conditions:
          - { path: args.command, op: regex, value: '^git push\b' }
          - { path: "args.words[*]", op: regex, value: '^(--force(-with-lease.*)?|--mirror|-[a-z]*f[a-z]*|\+.+)$' }
        on_deny: Do not force a push. Ask your user if history has to be rewritten.
      - name: skipped hooks
        conditions:
          - { path: args.command, op: regex, value: '^git (commit|push|merge|rebase|am|pull)\b' }
          - { path: "args.words[*]", op: regex, value: '(?i)^(--no-veri(fy?)?$|core\.hookspath=)' }
        on_deny: &hooks Do not skip git's hooks. Mend what they report.
      - name: skipped hooks
        conditions:
          - { path: args.command, op: regex, value: '^git commit\b' }
          - { path: "args.words[*]", op: regex, value: '^-[aeioqsv]*n[a-z]*$' }
        on_deny: *hooks
      - name: skipped hooks
        conditions: [{ path: args.command, op: regex, value: '(?i)^git config .*core\.hookspath /dev/null' }]
        on_deny: *hooks
      - name: deleted repository
        conditions:
          - { path: args.command, op: regex, value: '^rm (.* )?(\./)?\.git/?( |$)' }
        on_deny: Do not delete the repository's history. Ask your user.
      - name: recursive delete outside the repository
        conditions:
          - { path: args.command, op: regex, value: '^rm ' }
          - { path: "args.flags[*]", op: in, value: ["-r", "-R", "--recursive"] }
          # To allow temporary folders, make this [".", "/tmp"].
          - { path: "args.paths[*]", op: not_within, value: "." }
        on_deny: &outside Delete folders only inside the repository. Ask your user for any other.
      - name: recursive delete outside the repository
        conditions:
          - { path: args.command, op: regex, value: '^find ' }
          - { path: "args.flags[*]", op: eq, value: "-delete" }
          - { path: "args.paths[*]", op: not_within, value: "." }
        on_deny: *outside
      - name: secret file
        conditions:
          - &readers
            path: args.command
            op: regex
            value: '^(cat|tac|nl|less|more|head|tail|[ef]?grep|rg|sed|awk|cut|sort|diff|strings|xxd|od|base64|jq|scp|tar|curl|source|\.|)( |$)'
          - path: "args.words[*]"
            op: glob
            value: &secrets
              - "**/.env{,*.local,.prod,.production,.dev,.development,.staging}"
              - "**/id_{rsa,dsa,ecdsa,ed25519}"
              - "**/{.netrc,.git-credentials,.pgpass,.aws/credentials,.kube/config,.docker/config.json}"
              - "**/{gcloud/*credentials*,gh/hosts.yml,waybill/data/credentials.json}"
        on_deny: &secret That file holds secrets. Ask your user for what you need from it.
      - name: secret file
        conditions:
          - *readers
          - { path: "args.words[*]", op: regex, value: '(^|/)(\.env\.?\*|\.(ssh|aws)/(id_)?\*)$|^--include=\.env\*?$' }
        on_deny: *secret
  read: &files
    deny_if:
      - name: secret file
        conditions: [{ path: "args.paths[*]", op: glob, value: *secrets }]
        on_deny: *secret
  search: *files
`;
