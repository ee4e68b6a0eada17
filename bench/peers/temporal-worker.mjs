// Usage: node temporal-worker.mjs ADDRESS QUEUE. Prints a line once it is ready.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { fileURLToPath } from "node:url";
import { DefaultLogger, NativeConnection, Runtime, Worker } from "@temporalio/worker";

const [address, taskQueue] = process.argv.slice(2);
Runtime.install({ logger: new DefaultLogger("ERROR") });
const worker = await Worker.create({
  connection: await NativeConnection.connect({ address }),
  taskQueue,
  workflowsPath: fileURLToPath(new URL("temporal-workflows.mjs", import.meta.url)),
  activities: { runCommand: async (cwd, command) => (await once(spawn(command, { cwd }), "close"))[0] },
});
console.log("ready");
await worker.run();
