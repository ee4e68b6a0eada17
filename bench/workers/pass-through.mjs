// The least that a Worker in front of an MCP server can do.
export default { fetch: (request, { UPSTREAM }) => fetch(UPSTREAM, request) };
