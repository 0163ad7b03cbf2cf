"""The client of AppWire that editors talk to, in the Agent Client Protocol (ACP)."""
