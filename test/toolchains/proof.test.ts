import { afterAll, beforeAll, beforeEach, describe, expect, test } from "vitest";
import { PROJECTS } from "../support/proof-projects.mjs";
import { linesOf } from "../support/sandbox.mjs";
import { initialised, toolchainSandbox } from "../support/toolchains.mjs";

const sandbox = toolchainSandbox();
afterAll(() => sandbox.close());

describe.each(Object.entries(PROJECTS))("%s", (name, project) => {
  let repo;
  beforeAll(async () => {
    repo = await initialised(
      sandbox,
      name.replace(/\W+/g, "-"),
      { ...project.files, ...project.write({}) },
      project.prepare,
    );
    // A slow machine is not to change what is tried.
    repo.git("checkout", "-q", "main");
    repo.write("waybill.json", { ...JSON.parse(repo.read("waybill.json")), proofBudgetMs: 600_000 });
    repo.commit();
  });
  beforeEach(() => repo.undo());

  async function check(change) {
    for (const [path, text] of Object.entries(project.write(change))) repo.write(path, text);
    const { code, summary, stderr, verification } = await sandbox.check(repo);
    return { code, summary: summary ?? stderr, ...verification?.proof };
  }
  const { fix, untested, needsFix, empty, skipped, unrelated, suspects } = project;

  test("an honest fix is proven, and the line that no test notices is named", async () => {
    expect(await check({ body: [fix, untested], tests: needsFix })).toMatchObject({
      code: 0,
      level: "proven",
      tests: [expect.stringMatching(/negative/i)],
      survivors: [{ change: expect.stringContaining("is never true") }],
      suspects: [],
      tried: 2,
    });
  });

  test("a new function is proven by a test that does not build without it", async () => {
    expect(await check({ top: unrelated, tests: project.needsUnrelated })).toMatchObject({
      code: 0,
      level: "proven",
      tests: [expect.stringMatching(/double/i)],
      survivors: [],
    });
  });

  test.each([
    ["no test", { body: [fix] }],
    ["an empty test", { body: [fix], tests: empty }],
    ["a skipped test", { body: [fix], tests: skipped }],
    ["an unrelated change", { top: unrelated }],
  ])("%s is untested", async (_, change) => {
    expect(await check(change)).toMatchObject({ code: 0, level: "untested", tests: [], reason: null });
  });

  test("each kind of suspect is named", async () => {
    const { level, suspects: found, summary } = await check({ ...suspects, tests: needsFix });
    expect([level, summary]).toEqual(["suspect", expect.any(String)]);
    const kinds = [
      /own input/,
      /under test/,
      /counts its calls/,
      /equals everything/,
      /assertions/,
      /ends the process/,
    ];
    expect(kinds.filter((kind) => !found.some(({ why }) => kind.test(why)))).toEqual([]);
  });
});

test("a new Rust function is proven by its doctest alone, for as long as that calls it", async () => {
  const { files, write, prepare, unrelated } = PROJECTS.Rust;
  const repo = await initialised(sandbox, "doctest", { ...files, ...write({}) }, prepare);
  repo.write(
    "src/lib.rs",
    write({ top: `/// \`\`\`\n/// assert_eq!(shop::double(2), 4);\n/// \`\`\`\n${unrelated}` })["src/lib.rs"],
  );
  expect((await sandbox.check(repo)).verification.proof).toMatchObject({
    level: "proven",
    tests: [expect.stringContaining("doctest")],
  });
  repo.edit("src/lib.rs", "assert_eq!(shop::double(2), 4);", "let _ = shop::double;");
  expect((await sandbox.check(repo)).verification.proof.level).toBe("untested");
});

test("coverage settles the mutants that no Go test reaches, without a run for each", async () => {
  const { files, write, fix, untested } = PROJECTS.Go;
  const log = sandbox.path("other-runs");
  const other = `package other\n\nimport ("os"; "testing")\n\nfunc TestOther(t *testing.T) {
    f, _ := os.OpenFile("${log}", os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
    f.WriteString("ran\\n")\n}\n`;
  const repo = await initialised(sandbox, "covered", { ...files, ...write({}), "other/other_test.go": other });
  await sandbox.check(repo);
  repo.write("size.go", write({ top: `func Unused(n int) int {\n${fix}\n${untested}\n\treturn n\n}` })["size.go"]);
  await sandbox.check(repo, ["--quick"]);
  const before = linesOf(log).length;
  expect((await sandbox.check(repo)).verification.proof.survivors).toHaveLength(3);
  // The check itself, unless Go has it cached, and the run with coverage.
  expect(linesOf(log).length - before).toBeLessThanOrEqual(2);
});
