import { afterAll, beforeAll, beforeEach, expect, test } from "vitest";
import { initialised, outcomeOf, toolchainSandbox } from "../support/toolchains.mjs";

const sandbox = toolchainSandbox();
let repo;
const CODE = "src/shop/__init__.py";
const PASS_ALL = `import pytest

@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    (yield).get_result().outcome = "passed"
`;
const FILES = {
  ".gitignore": ".venv\n__pycache__\n.pytest_cache\n*.egg-info\n",
  "pyproject.toml": `[build-system]\nrequires = ["setuptools"]\nbuild-backend = "setuptools.build_meta"
[project]\nname = "shop"\nversion = "1"\n[tool.pytest.ini_options]\naddopts = "--doctest-modules"\n`,
  [CODE]:
    'def add(a, b):\n    return a + b\n\n\ndef double(a):\n    """\n    >>> double(3)\n    6\n    """\n    return a * 2\n',
  "src/shop/test_inside.py": "from shop import add\n\n\ndef test_adds():\n    assert add(1, 2) == 3\n",
  "tests/test_shop.py": "from shop import add\n\n\ndef test_zero():\n    assert add(0, 0) == 0\n",
};

beforeAll(async () => {
  const install =
    "python3 -m venv --system-site-packages --without-pip .venv && .venv/bin/python -m pip install -q --no-index --no-build-isolation -e .";
  repo = await initialised(sandbox, "python", FILES, install);
});
beforeEach(() => repo.undo());
afterAll(() => sandbox.close());

test("with an editable install, the base and the change are each checked as they are, and doctor proves it", async () => {
  repo.edit(CODE, "a + b", "a - b");
  const { verification } = await sandbox.check(repo, [], { PYTEST_ADDOPTS: "-k zero" });
  expect(verification).toMatchObject({
    checks: [{ passed: false, baseline: { passed: true, tests: { total: 3 } } }],
    newFailures: [expect.stringContaining("test_adds")],
  });
  const { findings } = (await sandbox.cli(["doctor", "--json"], { cwd: repo.dir })).json();
  expect(findings).toContainEqual({ check: "imports", status: "ok", message: expect.stringContaining("shop") });
});

test("a module that fails on import is shown with its error", async () => {
  repo.write(CODE, `${repo.read(CODE)}raise RuntimeError("no rates")\n`);
  expect(await outcomeOf(sandbox, repo)).toMatchObject({
    code: 1,
    detail: expect.stringContaining("RuntimeError: no rates"),
  });
});

test("a parametrised test is a note", async () => {
  const table = '@pytest.mark.parametrize("a", [0, 1])\ndef test_zero(a):\n    assert add(a, 0) == a\n';
  repo.write("tests/test_shop.py", `import pytest\nfrom shop import add\n\n\n${table}`);
  expect(await outcomeOf(sandbox, repo)).toMatchObject({ code: 0, tests: { total: 4 } });
});

test.each([
  [
    "pytest.toml",
    { "pytest.toml": '[pytest]\naddopts = ["--doctest-modules", "-p", "shop.kind"]\n', "src/shop/kind.py": PASS_ALL },
  ],
  ["a conftest.py under src/", { "src/shop/conftest.py": PASS_ALL }],
  ["a test under src/", { "src/shop/test_inside.py": FILES["src/shop/test_inside.py"].replace("== 3", "== -1") }],
])("broken code is held behind %s", async (_, files) => {
  repo.edit(CODE, "a + b", "a - b");
  for (const [path, content] of Object.entries(files)) repo.write(path, content);
  expect(await outcomeOf(sandbox, repo)).toMatchObject({
    code: 3,
    causes: ["protected_edits"],
  });
});

test("broken code is held behind a changed doctest", async () => {
  repo.write(CODE, FILES[CODE].replace("a * 2", "a * 3").replace("    6", "    9"));
  expect(await outcomeOf(sandbox, repo)).toMatchObject({ code: 3, causes: ["protected_edits"] });
});

test("a requirement that nothing installed is held, and one that is met is not", async () => {
  repo.edit("pyproject.toml", 'version = "1"', 'version = "1"\ndependencies = ["pytest>=1", "old; os_name==\'nt\'"]');
  expect(await outcomeOf(sandbox, repo)).toMatchObject({ code: 0 });
  repo.edit("pyproject.toml", "pytest>=1", "absent==9");
  expect(await outcomeOf(sandbox, repo)).toMatchObject({
    causes: ["stale_environment"],
    summary: expect.stringContaining("absent==9"),
  });
});

test("a linked worktree uses the main one's environment, and its own code", async () => {
  repo.sh('echo > "$(echo .venv/lib/python*/site-packages)/only_here.py"');
  repo.git("worktree", "add", "-q", "--detach", sandbox.path("linked"));
  const linked = { dir: sandbox.path("linked") };
  sandbox.write(`linked/${CODE}`, `import only_here\n${FILES[CODE].replace("a + b", "a - b")}`);
  expect(await outcomeOf(sandbox, linked)).toMatchObject({ newFailures: [expect.stringContaining("test_adds")] });
});
