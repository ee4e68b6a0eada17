import { sha256 } from "../../platform/crypto.ts";
import type { Config } from "../../protocol/config.ts";
import type { Repository } from "../git/repository.ts";
import { copiedFiles, digestOfCopies } from "./copied.ts";
import { toolsDigest } from "./tools.ts";
import { checkEnvironment, commandEnvironment } from "./variables.ts";

export { provePythonImports } from "./python-proof.ts";
export { checkEnvironment, commandEnvironment };

/** Variables that differ from one shell to the next and mean nothing to a check, or that scratch sets itself. */
const INCIDENTAL = new RegExp(
  `^(${[
    "_|PWD|OLDPWD|SHLVL|CI|TMPDIR|TMP|TEMP|COLUMNS|LINES|PS[0-4]|PROMPT_COMMAND|HIST.*|LS_COLORS|GPG_TTY|TTY",
    "SSH_(AUTH_SOCK|AGENT_PID|CLIENT|CONNECTION|TTY)|TMUX(_PANE)?|STY|WINDOW(ID)?|TERM_(SESSION_ID|PROGRAM.*)",
    "(ITERM|KITTY|WEZTERM|ALACRITTY|KONSOLE|GNOME_TERMINAL|ZELLIJ|WT|VSCODE|STARSHIP|ATUIN|DIRENV|__MISE|__CF)_.*",
    "(CLAUDE|CODEX|GEMINI|CURSOR)_.*|CLAUDECODE",
    "XDG_(SESSION_.*|VTNR|ACTIVATION_TOKEN)|SECURITYSESSIONID|INVOCATION_ID|JOURNAL_STREAM|SYSTEMD_EXEC_PID",
  ].join("|")})$`,
);

/** Digests of all that a pass depends on beside its tree and configuration. A pass is reused only under the same. */
export async function environmentDigests(
  repository: Repository,
  config: Config,
): Promise<{ tools: string; copied: string; env: string }> {
  const { env } = checkEnvironment(config, commandEnvironment("").env);
  const meaningful = Object.entries(env).filter(([name]) => !INCIDENTAL.test(name) || config.env?.includes(name));
  return {
    tools: toolsDigest(repository, config, env),
    copied: digestOfCopies(await copiedFiles(repository, config)),
    env: sha256(JSON.stringify(meaningful.sort())),
  };
}
