// Usage: node bare-spawns.mjs COMMAND TIMES. Prints the ms that it took. A process of its own, since a large one forks slowly.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { timed } from "./measure.mjs";

const [command, times] = process.argv.slice(2);
console.log(
  await timed(async () => {
    for (let done = 0; done < Number(times); done++) assert.equal((await once(spawn(command), "close"))[0], 0);
  }),
);
