"""A session's MCP servers: which it has, when the model gets their tools, and their prompts and resources."""
