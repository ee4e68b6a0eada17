// The official SDK's stateless server, with the one tool that the path names. No auth, no policy and no log.
import { createMcpHandler, McpServer } from "@modelcontextprotocol/server";
import { z } from "zod";
import { learningTools } from "../../src/learnings/tools.ts";
import { scopeOf } from "../../src/platform/worker/database.ts";

const Message = z.object({ message: z.string() });
const echo = { name: "echo", description: "Says it back.", input: Message, output: Message, handler: (input) => input };

const handlerOf = ({ name, description, input, output, handler }, env) =>
  createMcpHandler(() => {
    const server = new McpServer({ name: "peer", version: "1" });
    server.registerTool(name, { description, inputSchema: input, outputSchema: output }, async (args) => {
      const result = await handler(args, { ...scopeOf(env, "default"), caller: { name: "peer" } });
      return { content: [{ type: "text", text: JSON.stringify(result) }], structuredContent: result };
    });
    return server;
  });

let handlers;

export default {
  fetch(request, env) {
    handlers ??= new Map([echo, ...learningTools].map((tool) => [`/${tool.name}`, handlerOf(tool, env)]));
    return handlers.get(new URL(request.url).pathname).fetch(request);
  },
};
