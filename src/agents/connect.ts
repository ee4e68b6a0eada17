export const connectionHelp = (mcpUrl: string, token: string) => `Claude Code
  claude mcp add --transport http waybill ${mcpUrl} --header "Authorization: Bearer ${token}"

Codex, in ~/.codex/config.toml
  [mcp_servers.waybill]
  url = "${mcpUrl}"
  http_headers = { Authorization = "Bearer ${token}" }
  default_tools_approval_mode = "approve"

Cursor, in ~/.cursor/mcp.json
  ${JSON.stringify({ mcpServers: { waybill: { url: mcpUrl, headers: { Authorization: `Bearer ${token}` } } } })}`;
