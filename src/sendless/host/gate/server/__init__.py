"""The gate's MCP server and its transports."""
