import { proxyActivities } from "@temporalio/workflow";

const { runCommand } = proxyActivities({ startToCloseTimeout: "1 minute", retry: { maximumAttempts: 1 } });

/** Each command is an activity. Gives their exit codes. */
export async function runCommands(cwd, commands) {
  const codes = [];
  for (const command of commands) codes.push(await runCommand(cwd, command));
  return codes;
}
