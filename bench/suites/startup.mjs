import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { interleaved, median, timed } from "../support/measure.mjs";
import { atMost } from "../support/table.mjs";

const ROUNDS = 40;

export default async function startup({ sandbox, scale }) {
  const start = (args, payload) => () =>
    timed(() => {
      const options = { cwd: sandbox.dir, env: sandbox.env, input: JSON.stringify(payload) };
      assert.equal(spawnSync(process.execPath, args, options).status, 0);
    });
  const call = { hook_event_name: "PostToolUse", session_id: "s", tool_name: "Read", cwd: sandbox.dir };
  const contenders = {
    "`node -e 0`": start(["-e", "0"]),
    "`waybill --version`": start([sandbox.cliPath, "--version"]),
    "A hook with nothing to do": start([sandbox.cliPath, "hook"], call),
  };
  const rounds = Math.ceil(ROUNDS * scale);
  const [bare, ...others] = (await interleaved(Object.values(contenders), { rounds, warmUp: 2 })).map(median);
  const [of, ...names] = Object.keys(contenders);
  return {
    title: "Start-up",
    rows: [
      { name: of, value: bare, unit: "ms" },
      ...others.map((value, at) => ({
        name: names[at],
        value,
        unit: "ms",
        ratio: value / bare,
        of,
        target: atMost(2),
      })),
    ],
    notes: [
      `Medians of ${rounds} interleaved rounds, in an empty environment. The hook has a call to log, and no server.`,
    ],
  };
}
