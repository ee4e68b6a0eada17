#!/usr/bin/env node
import { version } from "../../package.json";

/** The CLI's entry. An agent waits for its hook at every tool call, so nothing is loaded before it is needed. */

// A reader such as `head` may close the pipe before everything is written.
process.stdout.on("error", () => {});
process.stderr.on("error", () => {});

const [command, ...args] = process.argv.slice(2);
if (command === "--version") console.log(version);
else if (command === "hook" && !args.includes("--help")) await (await import("../agents/hooks/index.ts")).runHook(args);
else await (await import("./program.ts")).runProgram();
