"""Asking for a yes on the terminal."""

from __future__ import annotations

import sys

from evener_tui.cli.output import tell


def confirm(question: str) -> bool:
    sys.stdout.flush()
    print(f"{question} [y/N] ", end="", file=sys.stderr, flush=True)
    answer = sys.stdin.readline() if sys.stdin else ""
    if not (answer and sys.stdin.isatty()):
        tell("")
    return answer.strip().lower() in ("y", "yes")
