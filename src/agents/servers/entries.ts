import { BUILTIN, OWN_SERVER } from "../../platform/caller.ts";
import { Problem } from "../../platform/errors.ts";
import { type Fields, fields, word } from "../../platform/loose-json.ts";
import { STDIO } from "../../protocol/gateway.ts";
import type { Installation } from "../agent.ts";

/** The MCP servers in a Claude Code, Cursor or Codex configuration, and their entries once behind Waybill. */

export interface ServerEntry {
  path: string[];
  /** Its name on Waybill. */
  name: string;
  entry: Fields;
}

/** The keys by which an entry reaches an HTTP server. Waybill holds what they say from then on. */
const HTTP_KEYS = ["url", "headers", "http_headers", "env_http_headers", "bearer_token_env_var", "oauth", "auth"];
/** Codex gives a server only the variables that are named. */
const FIND_WAYBILL = ["XDG_STATE_HOME", "WAYBILL_URL", "WAYBILL_TOKEN"];

function nameOf(key: string): string {
  const name = key
    .replace(/[^\w.-]+/g, "-")
    .replace(/^[_.-]+/, "")
    .slice(0, 56);
  return ["", BUILTIN, OWN_SERVER, "default"].includes(name) ? `${name || "mcp"}-server` : name;
}

export function serversIn(settings: Fields): ServerEntry[] {
  const projects = Object.keys(fields(settings.projects)).map((project) => ["projects", project, "mcpServers"]);
  return [["mcpServers"], ["mcp_servers"], ...projects].flatMap((table) =>
    Object.entries(table.reduce((value, key) => fields(value[key]), settings)).map(([key, entry]) => ({
      path: [...table, key],
      name: nameOf(key),
      entry: fields(entry),
    })),
  );
}

const listOf = (value: unknown): unknown[] => (Array.isArray(value) ? value : []);

/** Whether an entry is Waybill's own, or already goes through it. */
export const isBehindWaybill = ({ path, entry }: ServerEntry, serverUrl: string) =>
  path.at(-1) === OWN_SERVER ||
  String(entry.url).startsWith(`${serverUrl}/mcp`) ||
  / mcp --server /.test([entry.command, ...listOf(entry.args)].join(" "));

function variable(name: string, fallback?: string): string {
  const value = process.env[name] ?? fallback;
  if (value === undefined) throw new Problem("invalid", `it uses the variable ${name}, which is not set`);
  return value;
}

/** Fills in `${NAME}`, `${NAME:-fallback}` and Cursor's `${env:NAME}`. */
const expanded = (text: unknown) =>
  String(text).replace(/\$\{(?:env:)?(\w+)(?::-([^}]*))?\}/g, (_, name, fallback) => variable(name, fallback));

/** What Waybill needs to reach an entry's server. Throws the reason if it cannot. */
export function accessOf({ entry }: ServerEntry): { url: string; headers: Record<string, string> } {
  if (word(entry.command)) return { url: STDIO, headers: {} };
  if (!word(entry.url)) throw new Problem("invalid", "it has neither a command nor a URL");
  if (entry.type === "sse" || entry.type === "ws")
    throw new Problem(
      "invalid",
      `Waybill does not speak ${entry.type === "ws" ? "WebSocket" : "the legacy SSE transport"}; give its Streamable HTTP address`,
    );
  if (entry.headersHelper)
    throw new Problem("invalid", "its headers come from a command; add it with `waybill server add`");
  const bearer = word(entry.bearer_token_env_var);
  const headers = [
    ...Object.entries({ ...fields(entry.headers), ...fields(entry.http_headers) }).map(([name, value]) => [
      name,
      expanded(value),
    ]),
    ...Object.entries(fields(entry.env_http_headers)).map(([name, from]) => [name, variable(String(from))]),
    ...(bearer ? [["Authorization", `Bearer ${variable(bearer)}`]] : []),
  ];
  return { url: expanded(entry.url), headers: Object.fromEntries(headers) };
}

/** The entry that reaches the same server through Waybill. It keeps its other settings, its environment included. */
export function behindWaybill(
  { path, name, entry }: ServerEntry,
  [command, ...waybill]: Installation["waybill"],
): Fields {
  const own = entry.command ? ["--", entry.command, ...listOf(entry.args)] : [];
  return {
    ...Object.fromEntries(Object.entries(entry).filter(([key]) => !HTTP_KEYS.includes(key))),
    ...("type" in entry && { type: "stdio" }),
    command,
    args: [...waybill, "mcp", "--server", name, ...own],
    ...(path[0] === "mcp_servers" && { env_vars: [...new Set([...listOf(entry.env_vars), ...FIND_WAYBILL])] }),
  };
}
