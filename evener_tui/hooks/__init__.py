"""Running hooks as Claude Code does. The session says when: see `session/hooks/`."""
