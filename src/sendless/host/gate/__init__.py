"""The gate: one agent's MCP server. It parses everything untrusted and holds no token."""
