"""MCP servers: their lives, and their tools as the model gets them. Only `sdk/` imports the SDK."""
