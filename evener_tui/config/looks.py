"""How the TUI can look. The first frame waits for this file, so it imports nothing heavy."""

from __future__ import annotations

import os
import sys
from contextlib import suppress

DETAIL_LEVELS = ("chat", "intent", "tools", "activity", "full")
THEMES = ("terminal", "dark", "light")


def likely_theme() -> str:
    """The remembered theme, for the first frames. Loading `choices` properly takes longer than they do."""
    usual = "~/Library/Application Support" if sys.platform == "darwin" else "~/.local/state"
    path = os.path.join(os.environ.get("XDG_STATE_HOME") or os.path.expanduser(usual), "evener-tui", "choices.json")
    with suppress(OSError, ValueError, LookupError, TypeError, RecursionError):
        if os.path.isfile(path):
            import json

            with open(path, "rb") as file:
                return THEMES[THEMES.index(json.load(file)["theme"])]
    return THEMES[0]
