"""The browser of this machine, if the user sits at it."""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
import threading

from evener_tui.config.keys import without_keys_in


def find_opener() -> str | None:
    """Not `webbrowser`, which may start a text browser over the TUI, and gives it every key in the environment."""
    if os.environ.get("SSH_CONNECTION"):
        return None
    if sys.platform == "darwin":
        return "/usr/bin/open"
    has_desktop = os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")
    return shutil.which("xdg-open") if has_desktop else None


def open_in_browser(opener: str, url: str) -> None:
    """It may fail unseen: the address is always shown too. The browser is the user's, and outlives us."""
    variables, nowhere = without_keys_in(os.environ), subprocess.DEVNULL
    try:
        process = subprocess.Popen(
            [opener, url], stdin=nowhere, stdout=nowhere, stderr=nowhere, env=variables, start_new_session=True
        )
    except OSError:
        return
    threading.Thread(target=process.wait, daemon=True).start()
