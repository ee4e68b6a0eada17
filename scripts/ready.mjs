// Makes a checkout runnable: installs from the lockfile and builds, each only when it is out of date.
// Everything it prints goes to stderr, so that a command's own output stays clean.
import { spawnSync } from "node:child_process";
import { existsSync, mkdirSync, readdirSync, realpathSync, statSync, unlinkSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

const root = fileURLToPath(new URL("..", import.meta.url));
const changedAt = (path) => statSync(join(root, path), { throwIfNoEntry: false })?.mtimeMs ?? 0;

function run(command, args) {
  const { status } = spawnSync(command, args, { cwd: root, stdio: ["ignore", 2, 2] });
  if (status !== 0) process.exit(status ?? 1);
}

// To prepare a clone for `npm install -g GIT_URL`, npm runs a second install in it, which inherits -g. That one swaps
// the folder being installed into for a link to the clone, which is about to be deleted. This puts the folder back.
// It is still empty: npm unpacks a package with `bundleDependencies` before its others, which is why we name one.
const { _PACOTE_NO_PREPARE_: inGitInstall, npm_config_global_prefix: prefix, npm_package_name: name } = process.env;
if (inGitInstall) {
  const target = join(prefix, "lib/node_modules", name);
  if (existsSync(target) && realpathSync(target) === realpathSync(root)) {
    unlinkSync(target);
    mkdirSync(target);
  }
}

const installed = "node_modules/.package-lock.json";
if (changedAt(installed) < changedAt("package-lock.json") - 5000) {
  console.error("Installing dependencies…");
  // As `prepare`, this inherits the flags of the npm that called it, and `npm install -g GIT_URL` installs nothing here.
  const here = ["--no-global", "--location=project", "--no-dry-run", `--prefix=${root}`];
  run("npm", ["ci", ...here, "--include=dev", "--ignore-scripts", "--no-audit", "--no-fund", "--loglevel=error"]);
}

const filesIn = (folder) => readdirSync(join(root, folder), { recursive: true }).map((path) => join(folder, path));
const inputs = [...filesIn("src"), ...filesIn("scripts"), installed, "package.json", "wrangler.toml"];
if (changedAt("dist/worker.json") < Math.max(...inputs.map(changedAt))) run(process.execPath, ["scripts/build.mjs"]);
