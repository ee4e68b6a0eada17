// The real Codex and Gemini CLIs, from .toolchains, with an empty environment and a scripted model on loopback.
import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { networkInterfaces } from "node:os";
import { delimiter, join } from "node:path";
import { json, text } from "node:stream/consumers";
import { ROOT } from "./sandbox.mjs";

if (Object.keys(networkInterfaces()).some((name) => name !== "lo"))
  throw new Error("Agents are started only with loopback alone. Run `npm run test:agents`.");

const BIN = join(ROOT, ".toolchains/agents/bin");
export const TOKENS = { input: 100, output: 10 };
export const DONE = { say: "Done." };
export const writing = (path, content) => ({ shell: `cat > ${path} <<'END'\n${content}END` });

export const codex = {
  name: "codex",
  model: "scripted",
  args: "exec --json --sandbox workspace-write --dangerously-bypass-hook-trust -".split(" "),
  configure(sandbox, url) {
    const provider = `[model_providers.mock]\nname = "mock"\nbase_url = "${url}/v1"\nwire_api = "responses"\nrequest_max_retries = 0\n`;
    const top = 'model_provider = "mock"\nmodel = "scripted"\ncheck_for_update_on_startup = false\n';
    sandbox.write("home/.codex/config.toml", `${top}[analytics]\nenabled = false\n${provider}`);
  },
  messagesOf: ({ input }) => input,
  events({ shell, tool, args = {}, say }) {
    const id = `call_${randomUUID()}`;
    const call = shell
      ? { name: "exec_command", arguments: JSON.stringify({ cmd: shell }) }
      : { name: tool, namespace: "mcp__waybill", arguments: JSON.stringify(args) };
    const item = say
      ? { type: "message", role: "assistant", content: [{ type: "output_text", text: say }] }
      : { type: "function_call", call_id: id, ...call };
    const usage = {
      input_tokens: TOKENS.input,
      output_tokens: TOKENS.output,
      total_tokens: TOKENS.input + TOKENS.output,
    };
    return [
      { type: "response.created", response: { id } },
      { type: "response.output_item.done", item },
      { type: "response.completed", response: { id, usage } },
    ];
  },
};

export const gemini = {
  name: "gemini",
  model: "gemini-2.5-flash",
  args: "--approval-mode yolo --skip-trust -o json -m gemini-2.5-flash".split(" "),
  configure(sandbox, url) {
    Object.assign(sandbox.env, { GOOGLE_GEMINI_BASE_URL: url, GEMINI_API_KEY: "scripted" });
    sandbox.write("home/.gemini/settings.json", {
      security: { auth: { selectedType: "gemini-api-key" } },
      privacy: { usageStatisticsEnabled: false },
      general: { enableAutoUpdate: false },
    });
  },
  messagesOf: ({ contents }) => contents,
  events({ shell, tool, args = {}, say }) {
    const functionCall = shell
      ? { name: "run_shell_command", args: { command: shell } }
      : { name: `mcp_waybill_${tool}`, args };
    const content = { role: "model", parts: [say ? { text: say } : { functionCall }] };
    const usageMetadata = { promptTokenCount: TOKENS.input, candidatesTokenCount: TOKENS.output };
    return [{ candidates: [{ content, finishReason: "STOP" }], usageMetadata }];
  },
};

/** Puts an agent in a sandbox, with a model that answers each request with the next step of its script. */
export async function scripted(sandbox, agent) {
  const model = { steps: [], requests: [] };
  const server = createServer(async (request, response) => {
    model.requests.push(agent.messagesOf(await json(request)));
    const step = model.steps[0]?.status ? model.steps[0] : (model.steps.shift() ?? DONE);
    response.writeHead(step.status ?? 200, { "content-type": step.status ? "application/json" : "text/event-stream" });
    if (step.status) return response.end(JSON.stringify({ error: step.error }));
    response.end(
      agent
        .events(step)
        .map((event) => `data: ${JSON.stringify(event)}\n\n`)
        .join(""),
    );
  }).listen(0, "127.0.0.1");
  await once(server.unref(), "listening");
  sandbox.env.PATH = [BIN, sandbox.env.PATH].join(delimiter);
  agent.configure(sandbox, `http://127.0.0.1:${server.address().port}`);
  return {
    script: (steps) => Object.assign(model, { steps: [...steps], requests: [] }),
    /** The last message of each request, as text. */
    heard: () => model.requests.map((messages) => JSON.stringify(messages.at(-1))),
    requests: () => model.requests,
    /** One headless session in a repository. */
    async run(repo, steps) {
      this.script(steps);
      const child = spawn(join(BIN, agent.name), agent.args, { cwd: repo.dir, env: sandbox.env });
      child.stdin.end("Let total take nothing.");
      const [stdout, stderr, [code]] = await Promise.all([text(child.stdout), text(child.stderr), once(child, "exit")]);
      if (code !== 0) throw new Error(`${agent.name} exited with ${code}: ${stderr}${stdout}`);
      return stdout + stderr;
    },
  };
}
