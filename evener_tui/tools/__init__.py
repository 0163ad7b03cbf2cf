"""The tools that act on the project, and the rules for where they may act."""
