"""The features that a session gets, in the order in which it calls them."""

from importlib import import_module

# Each is a folder of `features/`, whose `__init__.py` has `feature_for`.
_NAMES = (
    "confinement",
    "jobs",  # before those that judge an answer, which is not the last while a delegate has yet to report
    "hooks",
    "output_schema",  # before the checks, so that a turn which they fail still has its output
    "checks",  # after the hooks, which can still send the model back
    "network",  # after the jobs, which must have ended before it closes
    "mcp",
    "rewind",  # late, so that it closes once all that can change files has stopped
    "worktrees",  # after that, since it may remove the session's folder
)
FEATURES = [import_module(f"evener_tui.features.{name}").feature_for for name in _NAMES]
