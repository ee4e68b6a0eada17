// Imports each log under DATA_DIR/native through the CLI into a real server, and compares with its expected.json.
import { once } from "node:events";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { createServer } from "node:http";
import { join, resolve } from "node:path";
import { json } from "node:stream/consumers";
import { isDeepStrictEqual } from "node:util";
import { Sandbox } from "../test/support/sandbox.mjs";

const native = resolve(process.argv[2] ?? "", "native");
if (!process.argv[2] || !existsSync(native)) {
  console.error("Usage: node scripts/check-logs.mjs DATA_DIR, where DATA_DIR/native/*/expected.json counts the logs.");
  process.exit(2);
}

/** In expected.json, errors include refusals and shell tools are unqualified. */
function count(calls, { imported, failedCalls, refusedCalls }) {
  const tools = {};
  for (const [name] of calls.map(({ toolName }) => toolName.split(":"))) tools[name] = (tools[name] ?? 0) + 1;
  const inSubagents = calls.filter(({ sessionId }) => sessionId.includes(":")).length;
  return {
    calls: imported,
    errors: failedCalls + refusedCalls,
    noResult: calls.filter(({ resultStatus }) => resultStatus === "partial").length,
    sidechainCalls: inSubagents,
    subagentCalls: inSubagents,
    distinctTools: Object.keys(tools).length,
    tools,
  };
}

const sandbox = new Sandbox();
let server;
let sent = [];
let scope = "";
// Notes what the CLI sends. Logs of one run share ids, so each file's are set apart on the way.
const relay = createServer(async (request, response) => {
  const { calls } = await json(request);
  sent.push(...calls);
  const scoped = calls.map((call) => ({ ...call, id: scope + call.id }));
  response.end(JSON.stringify(await server.api("POST", request.url, { calls: scoped })));
}).listen(0, "127.0.0.1");
await once(relay, "listening");

let [checked, wrong] = [0, 0];
try {
  server = await sandbox.up();
  const env = { WAYBILL_URL: `http://127.0.0.1:${relay.address().port}` };
  for (const folder of readdirSync(native)) {
    const counts = join(native, folder, "expected.json");
    if (!existsSync(counts)) continue;
    for (const [file, expected] of Object.entries(JSON.parse(readFileSync(counts, "utf8")))) {
      if (expected.calls === undefined) continue;
      [sent, scope] = [[], `${folder}/${file}`];
      const run = async () => (await server.cli(["import", "--json", join(native, scope)], { env })).json();
      const first = await run();
      const found = { ...count(sent, first), skipped: first.skipped, importedAgain: (await run()).imported };
      const differences = Object.entries({ ...expected, skipped: 0, importedAgain: 0 })
        .filter(([key, value]) => key in found && !isDeepStrictEqual(found[key], value))
        .map(([key, value]) => `\n  ${key}: expected ${JSON.stringify(value)}, found ${JSON.stringify(found[key])}`);
      checked++;
      if (differences.length) wrong++;
      console.log(
        `${differences.length ? "WRONG" : "ok"} ${scope}: ${found.calls} calls, ${found.errors} errors${differences.join("")}`,
      );
    }
  }
} finally {
  relay.close();
  await sandbox.close();
}
console.log(`${checked - wrong} of ${checked} logs match.`);
process.exit(wrong || !checked ? 1 : 0);
