const NODE =
  "add audit build ci create dev dlx exec i init install link lint ls outdated pack publish remove run start test typecheck uninstall update version view why";
const NODE_TOOLS = "biome eslint jest mocha next playwright prettier prisma tsc tsx vite vitest wrangler";
const PYTHON = "black build flake8 mypy pip py_compile pytest ruff unittest venv";
const PACKAGES =
  "add build check create freeze init install list lock pip publish remove run search show sync uninstall update upgrade venv";
const CONTAINERS =
  "build buildx compose cp down exec image images inspect login logs network ps pull push restart rm rmi run start stop tag up volume";
const JVM = "assemble build check clean compile install package test verify";

/** Known subcommands by program. Only these are logged, so that an argument is never mistaken for a subcommand. */
export const SUBCOMMANDS = new Map(
  Object.entries({
    git: "add am apply bisect blame branch cat-file check-ignore checkout cherry-pick clean clone commit config describe diff fetch filter-branch grep init log ls-files ls-remote ls-tree merge merge-base mv pull push rebase reflog remote reset restore rev-list rev-parse revert rm show stash status submodule switch tag worktree",
    gh: "api auth browse gist issue label pr project release repo run search secret workflow",
    go: "build clean doc env fmt generate get install list mod run test tool version vet work",
    cargo: "add bench build check clean clippy doc fmt init install new nextest publish run test tree update",
    kubectl: "apply config create delete describe edit exec get logs patch port-forward rollout run scale top wait",
    helm: "dependency get install lint list repo rollback status template uninstall upgrade",
    terraform: "apply destroy fmt import init output plan show state validate",
    dotnet: "add build clean format new publish restore run test",
    systemctl: "daemon-reload disable enable reload restart start status stop",
    make: "all build check clean install lint test",
    bundle: "add exec install update",
    deno: "check fmt lint run task test",
    swift: "build package run test",
    npm: NODE,
    pnpm: NODE,
    yarn: NODE,
    bun: NODE,
    npx: NODE_TOOLS,
    bunx: NODE_TOOLS,
    python: PYTHON,
    python3: PYTHON,
    pip: PACKAGES,
    pip3: PACKAGES,
    uv: PACKAGES,
    poetry: PACKAGES,
    conda: PACKAGES,
    apt: PACKAGES,
    "apt-get": PACKAGES,
    brew: PACKAGES,
    docker: CONTAINERS,
    "docker-compose": CONTAINERS,
    podman: CONTAINERS,
    mvn: JVM,
    gradle: JVM,
    gradlew: JVM,
  }).map(([program, words]) => [program, new Set(words.split(" "))]),
);
