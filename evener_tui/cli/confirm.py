"""Asking for a yes on the terminal."""

from __future__ import annotations

import sys

from evener_tui.cli.output import tell
from evener_tui.text import printable


def confirm(question: str) -> bool:
    return ask(f"{question} [y/N]").lower() in ("y", "yes")


def ask(question: str) -> str:
    sys.stdout.flush()
    print(f"{printable(question)} ", end="", file=sys.stderr, flush=True)
    answer = sys.stdin.readline() if sys.stdin else ""
    if not (answer and sys.stdin.isatty()):
        tell("")
    return answer.strip()
