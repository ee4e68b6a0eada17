import { execFileSync, spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:net";
import { join } from "node:path";
import { until } from "../../test/support/sandbox.mjs";
import { importPeer, PEERS } from "./peers.mjs";

const QUEUE = "bench";

async function freePort() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address();
  await once(server.close(), "close");
  return port;
}

/** Temporal's dev server on loopback with its state on disk, and one worker process. Both have their default settings. */
export async function startTemporal({ sandbox, defer }, program) {
  const { Client, Connection } = await importPeer("@temporalio/client");
  const port = await freePort();
  const address = `127.0.0.1:${port}`;
  const where = ["--ip", "127.0.0.1", "--port", String(port), "--db-filename", sandbox.path("temporal.db")];
  const server = spawn(program, ["server", "start-dev", "--headless", ...where], { env: sandbox.env, stdio: "ignore" });
  const exited = once(server, "exit");
  defer(() => {
    server.kill("SIGKILL");
    return exited;
  });
  const connection = await until(() => Connection.connect({ address }).catch(() => null), "Temporal's server");
  defer(() => connection.close());
  const worker = sandbox.spawn([join(PEERS, "temporal-worker.mjs"), address, QUEUE]);
  defer(() => worker.kill());
  await worker.firstLine();
  const { workflow } = new Client({ connection });
  return {
    version: /Server ([\d.]+)/.exec(execFileSync(program, ["--version"], { env: sandbox.env, encoding: "utf8" }))[1],
    /** The exit codes of `commands`, run in order as one workflow. */
    run: (cwd, commands) =>
      workflow.execute("runCommands", {
        taskQueue: QUEUE,
        workflowId: randomUUID(),
        workflowExecutionTimeout: "5 minutes",
        args: [cwd, commands],
      }),
  };
}
