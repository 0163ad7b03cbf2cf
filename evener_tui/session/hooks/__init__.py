"""The moments at which a session runs hooks. With none configured, nothing below `hooks/` is imported."""
