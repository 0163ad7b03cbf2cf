"""Asking for a yes on the terminal."""

from __future__ import annotations

import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from evener_tui.cli.output import tell
from evener_tui.problem import Problem
from evener_tui.text import printable

NOT_AGREED = "Nothing was changed. Answer y, or pass --yes, to agree."


def confirm(question: str) -> bool:
    return ask(f"{question} [y/N]").lower() in ("y", "yes")


def require_yes(question: str, *, agreed: bool) -> None:
    """`agreed` is `--yes`."""
    if not (agreed or confirm(question)):
        raise Problem(NOT_AGREED)


def ask(question: str) -> str:
    sys.stdout.flush()
    with on_interrupt(signal.default_int_handler):  # asyncio's handler would wait for the line to end
        print(f"{printable(question)} ", end="", file=sys.stderr, flush=True)
        answer = sys.stdin.readline() if sys.stdin else ""
    if not (answer and sys.stdin.isatty()):
        tell("")
    return answer.strip()


@contextmanager
def on_interrupt(handler: Callable[..., object]) -> Iterator[None]:
    previous = signal.signal(signal.SIGINT, handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, previous)
