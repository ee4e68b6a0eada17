import { posix } from "node:path";
import type { Pass } from "../../protocol/evidence.ts";
import { allPassed } from "../../verdict/passes.ts";
import { pathMatcher } from "../paths.ts";
import { reportMatcher } from "../reports/index.ts";
import type { ProbeContext } from "./context.ts";

/** Matches .env files, which tools load implicitly, so an error may not name them. */
const SETTINGS = /^\.env(\.|$)/;
/** What `setup` and the checks make for themselves. */
const GENERATED = /^(node_modules|\.?venv|target|__pycache__|\.\w+_cache|coverage)$/;

/** The ignored files of the folder, which scratch lacks, that a failed pass may have needed. */
export async function uncopiedFiles({ repository, config }: ProbeContext, pass: Pass): Promise<string[]> {
  if (allPassed(pass)) return [];
  const said = [
    pass.setup?.excerpt,
    ...pass.checks.flatMap(({ excerpt, failing }) => [excerpt, ...failing.map(({ message }) => message)]),
  ];
  const complaints = said
    .join("\n")
    .split("\n")
    .filter((line) => /ENOENT|no such file|not found|cannot find|does not exist|no module named|missing/i.test(line));
  const names = new Set(complaints.flatMap((line) => line.split(/[\s'"`/\\:,()]+/)));
  const [isCopied, isReport] = [pathMatcher(config.copy), reportMatcher(config)];
  const ignored = await repository.userGit.list(["ls-files", "-z", "-oi", "--exclude-standard", "--directory"]);
  return ignored
    .map((path) => path.replace(/\/$/, ""))
    .filter((path) => {
      const name = posix.basename(path);
      return (SETTINGS.test(name) || names.has(name)) && !GENERATED.test(name) && !isCopied(path) && !isReport(path);
    });
}
