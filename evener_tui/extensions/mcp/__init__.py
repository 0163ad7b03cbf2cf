"""MCP servers as they are configured, and their logins. `mcp/` talks to them."""
