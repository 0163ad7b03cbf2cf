"""The lives of MCP servers, and their tools, prompts and resources. Only `sdk/` imports the SDK."""

from evener_tui.features.mcp.feature import McpFeature

feature_for = McpFeature
