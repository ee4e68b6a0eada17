/** Programs that run another command, and where in their words that command begins. */

interface Wrapper {
  /** Its options that take the next word as their value. */
  valued?: string;
  /** How many of its own operands come first. */
  operands?: number;
  /** Whether it matters in itself, so that a policy should see it beside what it runs. */
  isJudged?: boolean;
}

const WRAPPERS = new Map<string, Wrapper>(
  Object.entries({
    env: { valued: "-u -C --unset --chdir" },
    command: {},
    builtin: {},
    exec: { valued: "-a" },
    nohup: {},
    setsid: {},
    time: { valued: "-f -o" },
    nice: { valued: "-n" },
    ionice: { valued: "-c -n" },
    stdbuf: { valued: "-i -o -e" },
    timeout: { valued: "-s -k", operands: 1 },
    flock: { valued: "-w -E", operands: 1 },
    watch: { valued: "-n" },
    busybox: {},
    xargs: { valued: "-I -n -P -L -d -s -E -a", isJudged: true },
    sudo: { valued: "-u -g -C -D -h -p", isJudged: true },
    doas: { valued: "-u", isJudged: true },
  }),
);

/** The words of the command that a wrapper runs. Null if the program is no wrapper, or runs nothing. */
export function wrappedBy([program = "", ...args]: string[]): { words: string[]; isJudged: boolean } | null {
  const { valued = "", operands = 0, isJudged = false } = WRAPPERS.get(program) ?? {};
  if (!WRAPPERS.has(program) || (program === "command" && /^-[vV]$/.test(args[0] ?? ""))) return null;
  let at = 0;
  for (let word = args[0]; word && /^(-|\w+=)/.test(word); word = args[at])
    at += valued.split(" ").includes(word) ? 2 : 1;
  const words = args.slice(at + operands);
  return words.length > 0 ? { words, isJudged } : null;
}

const GIT_VALUED = /^(-[Cc]|--(git-dir|work-tree|namespace|config-env))$/;

/** git's words with its subcommand first and its own options last, so that `git -C x push` reads as a push. */
export function withSubcommandFirst([program = "", ...args]: string[]): string[] {
  let at = 0;
  while (program === "git" && args[at]?.startsWith("-")) at += GIT_VALUED.test(args[at] as string) ? 2 : 1;
  return [program, ...args.slice(at), ...args.slice(0, at)];
}
