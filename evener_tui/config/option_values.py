"""The words that an option may have. The command line's grammar needs them before anything heavy is imported."""

from typing import Literal

# Strictest first.
Action = Literal["deny", "ask", "allow"]  # of a rule
Permissions = Literal["plan", "ask", "accept-edits", "auto", "allow-all"]
SandboxMode = Literal["off", "read-only", "workspace-write", "restricted"]
Effort = Literal["low", "medium", "high"]
