"""Bringing the user's own skills, commands, roles, checks and AGENTS.md to the host of a session."""
