import type { z } from "zod";
import type { Caller } from "../caller.ts";
import type { RiskClass } from "../risk.ts";
import type { Scope } from "./database.ts";
import type { Env } from "./env.ts";

export interface ToolContext extends Scope {
  env: Env;
  caller: Caller;
  /** The agent session under which the call log records this client's calls. */
  agentSession: string;
  /** The repository, agent and model that the client is known to be, as from its MCP URL. */
  origin?: { repo?: string; agent?: string; model?: string };
  /** The id of the MCP session, if the server issued one. */
  mcpSession: string | null;
  /** Present when the client asked for progress. */
  progress?: (message: string) => Promise<void>;
  /** Aborted if the client disconnects. */
  signal?: AbortSignal;
  /** The JSON-RPC id of the call, by which the client may cancel it. */
  requestId?: string | number;
  waitUntil: (work: Promise<unknown>) => void;
}

/** A tool's one definition: the MCP listing, the policy scaffold and the reference doc all come from it. */
export interface Tool<
  Name extends string = string,
  Input extends z.ZodObject = z.ZodObject,
  Output extends z.ZodObject = z.ZodObject,
> {
  name: Name;
  description: string;
  risk: RiskClass;
  /** Calling it twice with the same arguments does no more than calling it once. Reads always are. */
  idempotent?: boolean;
  /** It starts work and waits for it, so it has to know whether its client is still there for the answer. */
  waitsOnItsWork?: boolean;
  /** Its calls are logged but not mined, because it reads or feeds the log itself. */
  unmined?: boolean;
  /** Calls that are also offered as MCP resources, whose text is the result's `markdown`. */
  resources?: { uri: string; name: string; arguments: Record<string, unknown> }[];
  /** Tools that a caller needs after calling this one. A policy that allows this one but denies them gets a warning. */
  followUps?: string[];
  input: Input;
  output: Output;
  handler(input: z.output<Input>, context: ToolContext): Promise<z.output<Output>>;
}

/** Declares a tool, keeping its name and schemas in its type so that the CLI's calls can be typed from them. */
export const defineTool = <Name extends string, Input extends z.ZodObject, Output extends z.ZodObject>(
  tool: Tool<Name, Input, Output>,
) => tool;

/** Tools by the name that `/mcp?toolsets=` knows them under. */
export type Toolsets = Record<string, Tool[]>;
