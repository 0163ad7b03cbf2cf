"""The rule language, the shell grammar, effects, and `decide`."""
