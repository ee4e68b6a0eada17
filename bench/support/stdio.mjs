import assert from "node:assert/strict";
import { once } from "node:events";
import { createInterface } from "node:readline";

/** A stdio server whose one tool gives its arguments back. */
const ECHO = `require("node:readline").createInterface({ input: process.stdin }).on("line", (line) => {
  const { id, params } = JSON.parse(line);
  console.log(JSON.stringify({ jsonrpc: "2.0", id, result: { content: [], structuredContent: params.arguments } }));
});`;

/** A minimal client of that server. `through` is the Node program, if any, that is given the server's command. */
export function stdioClient({ sandbox, defer }, through = [], env = {}) {
  const server = sandbox.write("echo.cjs", ECHO);
  const { child } = sandbox.spawn(through.length > 0 ? [...through, process.execPath, server] : [server], { env });
  defer(() => child.stdin.end());
  const lines = createInterface({ input: child.stdout });
  let id = 0;
  return async (name, args) => {
    child.stdin.write(
      `${JSON.stringify({ jsonrpc: "2.0", id: ++id, method: "tools/call", params: { name, arguments: args } })}\n`,
    );
    const [line] = await once(lines, "line");
    const { result } = JSON.parse(line);
    assert.ok(!result.isError, line);
    return result.structuredContent;
  };
}
