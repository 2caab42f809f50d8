"""The MCP tools, with one file for each family."""
