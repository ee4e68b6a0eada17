import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { version } from "../../../package.json";
import { Problem } from "../../platform/errors.ts";
import type { Repository } from "../../runner/git/repository.ts";
import { print } from "../terminal.ts";

const PATH = ".github/workflows/waybill.yml";
const UNNAMED = `OWNER/waybill@v${version}`;

const workflowFor = (action: string) => `name: Waybill
on: pull_request
permissions:
  contents: read
  pull-requests: write
concurrency:
  group: waybill-\${{ github.event.pull_request.number }}
  cancel-in-progress: true
jobs:
  waybill:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
          persist-credentials: false
      # Set up here the toolchains that your tests need.
      - uses: ${action}
`;

/** Writes the workflow for pull requests, or removes it. One that is there already is the user's, and stays. */
export async function setUpWorkflow(
  { root }: Repository,
  { github, remove }: { github?: string | true; remove?: boolean },
  confirm: () => Promise<void>,
): Promise<void> {
  const file = join(root, PATH);
  const action = typeof github === "string" ? github : UNNAMED;
  if (!/^([\w.-]+\/[\w./-]+@[\w./-]+|\.\/[\w./-]*)$/.test(action))
    throw new Problem("invalid", `"${action}" is not an action. Give it as OWNER/REPO@REF.`);
  if (existsSync(file) !== !!remove) {
    const isSame = !remove && readFileSync(file, "utf8") === workflowFor(action);
    return print(
      remove ? `There is no ${PATH}.` : `${PATH} is already there${isSame ? "" : ", and differs. It was left alone"}.`,
    );
  }
  print(remove ? `${file} (deleted)` : `${file} (new)\n${workflowFor(action).replace(/^(?=.)/gm, "  ")}`);
  await confirm();
  if (remove) return rmSync(file);
  mkdirSync(dirname(file), { recursive: true });
  writeFileSync(file, workflowFor(action));
  const naming =
    action === UNNAMED ? "  - Replace OWNER in it, to name the repository that you take Waybill from.\n" : "";
  print(
    `Left for you:\n${naming}  - Add the toolchains that your tests need, and commit it.\n  - Make its job a required check of your default branch.`,
  );
}
