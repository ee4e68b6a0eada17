import { expect, test, vi } from "vitest";
import { Config } from "../../src/protocol/config.ts";
import { checkEnvironment, environmentDigests } from "../../src/runner/environment/index.ts";
import { project } from "../support/scratch.mjs";

const setAll = (names) => Object.fromEntries(names.split(/\s+/).map((name) => [name, "x"]));

test("variables that inject code or choose tests are withheld, unless the configuration lists them", () => {
  const steering =
    setAll(`PYTEST_ADDOPTS PYTEST_PLUGINS PYTHONPATH PYTHONOPTIMIZE NODE_OPTIONS NODE_TEST_CONTEXT GOFLAGS
    RUSTFLAGS RUSTC_WRAPPER CARGO_TARGET_X86_64_UNKNOWN_LINUX_GNU_RUNNER CARGO_TARGET_DIR JAVA_TOOL_OPTIONS MAVEN_ARGS
    BASH_ENV LD_PRELOAD npm_config_script_shell NPM_CONFIG_NODE_OPTIONS npm_config_ignore-scripts MAKEFLAGS GTEST_FILTER
    INSTA_UPDATE UPDATE_SNAPSHOT UV_PROJECT_ENVIRONMENT BASH_FUNC_npm%%`);
  const needed = setAll(`PATH HOME npm_config_registry HTTPS_PROXY NODE_EXTRA_CA_CERTS SSL_CERT_FILE GOPROXY GOCACHE
    PIP_INDEX_URL UV_INDEX_URL CARGO_HOME CARGO_REGISTRIES_OURS_TOKEN JAVA_HOME DATABASE_URL NODE_ENV`);
  const env = { ...steering, ...needed };
  expect(checkEnvironment(Config.parse({}), env)).toEqual({ env: needed, withheld: Object.keys(steering).sort() });
  expect(checkEnvironment(Config.parse({ env: ["GOFLAGS"] }), env).env).toEqual({ ...needed, GOFLAGS: "x" });
});

test("options for memory, proxies and certificates are kept", () => {
  const env = { NODE_OPTIONS: "--use-openssl-ca -r ./stub.js", MAVEN_OPTS: "-Xmx2g -Dhttps.proxyHost=proxy" };
  expect(checkEnvironment(Config.parse({}), env)).toEqual({
    env: { ...env, NODE_OPTIONS: "--use-openssl-ca" },
    withheld: ["NODE_OPTIONS"],
  });
});

test("each digest of the surroundings changes with its own subject alone", async () => {
  const settings = { checks: [{ name: "test", command: "A=1 lint ." }], copy: ["data"] };
  const shop = await project({ ".gitignore": "data\n.venv\n" }, settings);
  shop.sh("mkdir -p ~/bin data .venv/bin .venv/lib/python3.12/site-packages; touch .venv/pyvenv.cfg .venv/bin/python");
  shop.sh("echo 1 | tee ~/bin/lint data/a; chmod +x ~/bin/lint");
  vi.stubEnv("PATH", `${shop.env.HOME}/bin:${shop.env.PATH}`);
  async function changedBy(action) {
    const before = await environmentDigests(shop.repository, shop.config());
    action();
    const after = await environmentDigests(shop.repository, shop.config());
    return Object.keys(after).filter((name) => after[name] !== before[name]);
  }
  expect(await changedBy(() => ["SHLVL", "OLDPWD", "TMUX_PANE"].map((name) => vi.stubEnv(name, "9")))).toEqual([]);
  expect(await changedBy(() => vi.stubEnv("DATABASE_URL", "x"))).toEqual(["env"]);
  expect(await changedBy(() => shop.write("data/a", "22"))).toEqual(["copied"]);
  expect(await changedBy(() => shop.sh("echo 2 >> ~/bin/lint"))).toEqual(["tools"]);
  expect(await changedBy(() => shop.sh("mkdir .venv/lib/python3.12/site-packages/six"))).toEqual(["tools"]);
});

test("a check gets the tree's copy of a program on PATH, and none of the withheld variables", async () => {
  const shop = await project({ "bin/greet": "#!/bin/sh\necho base $CI $NODE_OPTIONS" });
  shop.sh("chmod +x bin/greet");
  const base = await shop.tree();
  shop.edit("bin/greet", "base", "changed");
  Object.assign(shop.env, { PATH: `${shop.dir}/bin:${shop.env.PATH}`, NODE_OPTIONS: "-r stub" });
  expect((await shop.pass("greet", base)).output).toBe("base true");
});

test("links that lead a check to the checkout are named", async () => {
  const settings = { checks: [{ name: "test", command: "true" }] };
  const shop = await project({ "package.json": { name: "shop" }, "cli.js": "" }, settings);
  shop.sh('mkdir ~/bin; ln -s "$PWD/cli.js" ~/bin/shop');
  shop.env.PATH += `:${shop.env.HOME}/bin`;
  expect((await shop.pass()).foreign).toBeUndefined();
  settings.checks[0].command = "A=1 shop --test";
  expect((await shop.pass()).foreign).toBe(`${shop.dir}/cli.js`);
  settings.checks[0].command = "true";
  shop.sh("mkdir -p ~/node_modules/shop");
  expect((await shop.pass()).foreign).toBeUndefined();
  shop.sh('rmdir ~/node_modules/shop; ln -s "$PWD" ~/node_modules/shop');
  expect((await shop.pass()).foreign).toBe(`${shop.env.HOME}/node_modules/shop`);
  settings.setup = `mkdir node_modules; ln -s ${shop.dir} node_modules/shop`;
  expect((await shop.pass()).foreign).toBe(shop.dir);
});
