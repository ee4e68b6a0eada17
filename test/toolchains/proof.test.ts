import { afterAll, beforeAll, beforeEach, describe, expect, test } from "vitest";
import { PROJECTS } from "../support/proof-projects.mjs";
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
