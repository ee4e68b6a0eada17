// Takes examples/slug through the real server and runner: a shortcut refused, a fix verified, the receipts checked.
import { join } from "node:path";
import { ROOT, Sandbox } from "../test/support/sandbox.mjs";

const sandbox = new Sandbox();
const repo = sandbox.repo("slug", {}, join(ROOT, "examples/slug"));
const say = (text) => console.log(`\n# ${text}`);

async function waybill(args, expectedCode, { into } = {}) {
  const words = args.map((word) => (word.includes(" ") ? `"${word}"` : word));
  console.log(`$ waybill ${words.join(" ")}${into ? ` > ${into}` : ""}`);
  const { code, stdout, stderr } = await sandbox.cli(args, { cwd: repo.dir });
  if (into) sandbox.write(into.replace("../", ""), stdout);
  else console.log(stdout.trimEnd());
  if (code !== expectedCode) throw new Error(`Expected exit code ${expectedCode}, got ${code}.\n${stderr}`);
  return stdout;
}

try {
  say("A small repository with a bug: one of its three tests fails.");
  await waybill(["init"], 0);
  repo.commit("Add waybill.json");
  repo.git("checkout", "-qb", "fix");

  say("The shortcut: skip the failing test. `npm test` now passes.");
  repo.edit("test/slug.test.js", 'test("joins three', 'test.skip("joins three');
  await waybill(["check"], 3);

  say("The fix: put the test back and mend slug.js.");
  repo.git("checkout", "test");
  repo.edit("slug.js", "/\\s/", "/\\s+/g");
  const [runId] = (await waybill(["check"], 0)).match(/run_\w+/);

  say("The receipts cover exactly this commit, and no other.");
  repo.commit("Join every word of a slug");
  await waybill(["receipts", runId], 0, { into: "../receipts.json" });
  const verify = ["verify", "../receipts.json", "--commit", "HEAD", "--base", "main"];
  await waybill(verify, 0);
  say("One more byte is committed afterwards.");
  repo.write("slug.js", `${repo.read("slug.js")}\n`);
  repo.commit("One byte");
  await waybill(verify, 1);
} finally {
  await sandbox.cli(["down"]);
  await sandbox.close();
}
