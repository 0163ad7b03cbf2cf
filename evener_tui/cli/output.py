"""Printing for people and for programs."""

from __future__ import annotations

import sys

import msgspec

from evener_tui.text import printable


def say(text: str = "") -> None:
    print(printable(text))


def tell(text: str) -> None:
    """Progress and warnings, which never mix with the result."""
    print(printable(text), file=sys.stderr, flush=True)


def print_json(value: object, *, indent: int = 2) -> None:
    sys.stdout.flush()
    sys.stdout.buffer.write(msgspec.json.format(msgspec.json.encode(value), indent=indent or -1) + b"\n")
    sys.stdout.buffer.flush()
