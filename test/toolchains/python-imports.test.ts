import { expect, test } from "vitest";
import { provePythonImports } from "../../src/runner/environment/index.ts";
import { project } from "../support/scratch.mjs";
import { toolchainSandbox } from "../support/toolchains.mjs";

const VENV = "python3 -m venv --system-site-packages --without-pip .venv";
const PIP = ".venv/bin/python -m pip install -q --no-index --no-build-isolation";
const SITE = `"$(echo .venv/lib/python*/site-packages)"`;
const IGNORED = ".venv\n__pycache__\n*.egg-info\nbuild\n";
const CODE = 'WHO = "tree"\n\n\ndef main():\n    print(WHO)\n';

const manifest = (more = "") => `[build-system]\nrequires = ["setuptools"]\nbuild-backend = "setuptools.build_meta"
[project]\nname = "Shop.Kit"\nversion = "1"\n[project.scripts]\nshop = "shop.core:main"\n${more}`;
const FLAT = '[tool.setuptools]\npackages = ["shop"]\npy-modules = ["loose"]\n';

/** A project whose environment was made while the checkout said "checkout", and a tree that lacks two modules. */
async function installed(prefix, install, { regular = true } = {}) {
  const files = {
    ".gitignore": IGNORED,
    "pyproject.toml": manifest(prefix ? "" : FLAT),
    [`${prefix}shop/core.py`]: CODE,
    ...(regular && { [`${prefix}shop/__init__.py`]: "" }),
    "tests/test_who.py": 'from shop.core import WHO\n\n\ndef test_who():\n    assert WHO == "tree"\n',
  };
  const shop = await project(files, { checks: [{ name: "test", command: "python -m pytest" }] }, toolchainSandbox());
  const tree = await shop.tree();
  shop.edit(`${prefix}shop/core.py`, "tree", "checkout");
  for (const path of ["shop/gone.py", "loose.py"]) shop.write(prefix + path, "");
  shop.sh(`${VENV} && ${install}`);
  return { shop, tree };
}

const PROBE = `cd tests; python -c '
import importlib.util as util, subprocess, sys
from shop.core import WHO
print(WHO, util.find_spec("shop.gone"), util.find_spec("loose"), flush=True)
subprocess.run([sys.executable, "-c", "import shop.core; shop.core.main()"], cwd="/")'
shop; python -m pytest -q | tail -1 | cut -c1-8`;

test.each([
  ["an editable src layout", "src/", `${PIP} -e .`],
  ["an editable flat layout", "", `${PIP} -e .`],
  ["an editable namespace package", "src/", `${PIP} -e .`, { regular: false }],
  ["an editable flat namespace package", "", `${PIP} -e .`, { regular: false }],
  ["a strict editable install", "src/", `${PIP} -e . --config-settings editable_mode=strict`],
  ["an editable install of another clone", "", `cp -R . ../clone && ${PIP} -e ../clone`],
  ["a stale copy of a src layout", "src/", `${PIP} .`],
  ["a stale copy of a flat layout", "", `${PIP} .`],
  ["a stale copy of a namespace package", "src/", `${PIP} .`, { regular: false }],
])("with %s, checks and their children import the tree", async (_, prefix, install, options = undefined) => {
  const { shop, tree } = await installed(prefix, install, options);
  const pass = await shop.pass(PROBE, tree);
  expect([pass.output, pass.foreign]).toEqual(["tree None None\ntree\ntree\n1 passed", undefined]);
  expect(await provePythonImports(shop.repository, shop.config(), tree)).toEqual([
    { module: "shop", loadedFrom: `${prefix}shop${options ? "" : "/__init__.py"}`, right: true },
  ]);
});

test("an egg-link keeps its metadata, and the environment's own sitecustomize still runs", async () => {
  const develop = `mkdir src/shop.egg-info && printf 'Name: shop\\nVersion: 7\\n' > src/shop.egg-info/PKG-INFO
    echo "$PWD/src" | tee ${SITE}/easy-install.pth > ${SITE}/shop.egg-link; echo 'OWN = 1' > ${SITE}/sitecustomize.py`;
  const { shop, tree } = await installed("src/", develop);
  const script =
    'import shop.core, sitecustomize, importlib.metadata as m; print(shop.core.WHO, m.version("shop"), sitecustomize.OWN)';
  expect((await shop.pass(`python -c '${script}'`, tree)).output).toBe("tree 7 1");
});

test("a stale copy is known by its origin where the project's name is computed", async () => {
  const setup = 'from setuptools import setup\nNAME = "shop"\nsetup(name=NAME, packages=[NAME])\n';
  const files = { ".gitignore": IGNORED, "setup.py": setup, "shop/__init__.py": CODE, "tests/keep": "" };
  const shop = await project(files, {}, toolchainSandbox());
  shop.sh(`${VENV} && ${PIP} .`);
  shop.edit("shop/__init__.py", "tree", "next");
  expect((await shop.pass("cd tests; python -c 'import shop; shop.main()'")).output).toBe("next");
});

test("of two projects with a package of one name, the installed one is imported", async () => {
  const files = { ".gitignore": IGNORED };
  for (const name of ["a", "b"]) {
    files[`${name}/pyproject.toml`] = manifest().replace("Shop.Kit", name);
    files[`${name}/src/shop/core.py`] = CODE.replace("tree", name);
  }
  const shop = await project(files, {}, toolchainSandbox());
  shop.sh(`${VENV} && ${PIP} -e b`);
  expect((await shop.pass("shop")).output).toBe("b");
});

test("a copy that no installer recorded is not imported", async () => {
  const { shop, tree } = await installed("src/", `cp -R src/shop ${SITE}`);
  expect((await shop.pass("python -c 'import shop.core; shop.core.main()'", tree)).output).toBe("tree");
});

test("a src layout that is not installed is imported", async () => {
  const { shop, tree } = await installed("src/", ":");
  expect((await shop.pass("python -c 'import shop.core; shop.core.main()'", tree)).output).toBe("tree");
});

test("a check that drops PYTHONPATH is named, but only while the environment points at the checkout", async () => {
  const { shop, tree } = await installed("src/", `${PIP} -e .`);
  async function foreignWith(command) {
    shop.settings.checks[0].command = command;
    return (await shop.pass(":", tree)).foreign;
  }
  for (const command of [
    "PYTHONPATH=tests python -m pytest",
    "python -B -I -m pytest",
    "python3 -E -m pytest",
    "tox",
  ]) {
    expect(await foreignWith(command), command).toBe(`${shop.dir}/src`);
  }
  expect(await provePythonImports(shop.repository, shop.config(), tree)).toMatchObject([{ right: false }]);
  for (const command of [
    "PYTHONPATH=tests:$PYTHONPATH pytest",
    "PYTHONPATH=src pytest",
    "PYTHONPATH=$PWD/src pytest",
    "python -m pytest -E",
  ]) {
    expect(await foreignWith(command), command).toBeUndefined();
  }
  shop.sh(`rm -r .venv; ${VENV}`);
  expect(await foreignWith("python -I -m pytest")).toBeUndefined();
});

test("a setup that installs a copy of the project runs again when the source changes", async () => {
  const files = { ".gitignore": IGNORED, "pyproject.toml": manifest(), "src/shop/core.py": CODE };
  const shop = await project(files, { setup: `${VENV} && ${PIP} .` }, toolchainSandbox());
  expect(await shop.pass("shop")).toMatchObject({ output: "tree", ranSetup: true });
  expect(await shop.pass("shop")).toMatchObject({ output: "tree", ranSetup: false });
  shop.edit("src/shop/core.py", "tree", "next");
  expect(await shop.pass("shop")).toMatchObject({ output: "next", ranSetup: true });
});

test.each([
  ["uv", "uv sync --offline", '[build-system]\nrequires = ["uv_build"]\nbuild-backend = "uv_build"'],
  ["poetry", "poetry install", '[build-system]\nrequires = ["poetry-core"]\nbuild-backend = "poetry.core.masonry.api"'],
])("%s installs once, and leaves the user's environment alone", async (tool, setup, backend) => {
  const toml = `${backend}\n[project]\nname = "shop"\nversion = "1"\nrequires-python = ">=3.9"\n`;
  const files = { ".gitignore": IGNORED, "pyproject.toml": toml, "src/shop/__init__.py": "", "src/shop/core.py": CODE };
  const shop = await project(files, { setup }, toolchainSandbox());
  shop.sh(`python3 -m venv --without-pip .venv && ${setup}`);
  const venv = `${shop.dir}/.venv`;
  Object.assign(shop.env, { VIRTUAL_ENV: venv, UV_PROJECT_ENVIRONMENT: venv, PATH: `${venv}/bin:${shop.env.PATH}` });
  const state = () => shop.sh(`ls ${SITE} | grep -v pycache; cat ${SITE}/*.pth`);
  const before = state();
  const run = `${tool} run -q python -c 'import shop.core; shop.core.main()'`.replace("poetry run -q", "poetry run");
  expect(await shop.pass(run)).toMatchObject({ output: "tree", ranSetup: true });
  shop.edit("src/shop/core.py", "tree", "next");
  expect(await shop.pass(run)).toMatchObject({ output: "next", ranSetup: false });
  expect(state()).toBe(before);
});

test.each([undefined, "uv sync --offline --no-editable"])("uv's cached build is not run (setup: %s)", async (setup) => {
  const toml =
    '[build-system]\nrequires = ["uv_build"]\nbuild-backend = "uv_build"\n[project]\nname = "shop"\nversion = "1"\n';
  const files = { ".gitignore": IGNORED, "pyproject.toml": toml, "src/shop/__init__.py": CODE };
  const shop = await project(files, { setup }, toolchainSandbox());
  const run = "uv run -q --offline --no-editable python -c 'import shop; shop.main()'";
  expect((await shop.pass(run)).output).toBe("tree");
  for (const [before, after] of [
    ["tree", "next"],
    ["next", "last"],
  ]) {
    shop.edit("src/shop/__init__.py", before, after);
    expect((await shop.pass(run)).output).toBe(after);
  }
});
