"""`evener-tui` with no subcommand. It shows the composer first, and only then imports the rest."""

from __future__ import annotations

import argparse
import os
import sys
from contextlib import nullcontext

from evener_tui.config.looks import likely_theme
from evener_tui.terminal.head_start import HeadStart
from evener_tui.ui.early_composer import EarlyComposer

_NO_TERMINAL = 'evener-tui: the TUI needs a terminal (over ssh, add -t). For scripts, use `evener-tui run "PROMPT"`.'


def tui(arguments: argparse.Namespace) -> int:
    if not (os.isatty(0) and os.isatty(1)) or os.environ.get("TERM") == "dumb":
        print(_NO_TERMINAL, file=sys.stderr)
        return 2
    sys.setswitchinterval(0.001)  # each time that a key passes between threads, it may have to wait this long
    early = HeadStart(EarlyComposer(arguments.theme or likely_theme()).echo, mouse=not arguments.no_mouse)
    # With --host, the terminal is ssh's at first: it may have to ask for a password.
    with nullcontext() if arguments.host else early.begun() as head_start:
        from evener_tui.cli.tui_run import run_tui

        return run_tui(arguments, head_start)
