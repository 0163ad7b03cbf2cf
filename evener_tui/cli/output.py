"""Printing for people and for programs."""

from __future__ import annotations

import shutil
import sys
import textwrap

import msgspec

from evener_tui.lazy_regex import lazy_regex
from evener_tui.text import printable

# JSON allows these bare, but a terminal obeys them and some readers split lines at them: DEL, C1, U+2028 and the like.
_OBEYED = lazy_regex(rb"\x7f|\xc2[\x80-\x9f]|\xe2\x80[\xa8-\xae]|\xe2\x81[\xa6-\xa9]")


def say(text: str = "") -> None:
    print(printable(text))


def say_wrapped(text: str, indent: str = "") -> None:
    """Prose. On a terminal its lines break between words, and all are indented; a program gets it on one line."""
    if not sys.stdout.isatty():
        say(indent + text)
        return
    width = shutil.get_terminal_size().columns
    for line in printable(text).split("\n"):
        rows = textwrap.wrap(line, max(1, width - len(indent)), break_long_words=False, break_on_hyphens=False)
        print(textwrap.indent("\n".join(rows), indent))


def tell(text: str) -> None:
    """Progress and warnings, which never mix with the result."""
    print(printable(text), file=sys.stderr, flush=True)


def json_bytes(value: object, *, indent: int) -> bytes:
    encoded = msgspec.json.format(msgspec.json.encode(value), indent=indent or -1)
    return _OBEYED.sub(lambda found: b"\\u%04x" % ord(found[0].decode()), encoded) + b"\n"


def print_json(value: object, *, indent: int = 2) -> None:
    sys.stdout.flush()
    sys.stdout.buffer.write(json_bytes(value, indent=indent))
    sys.stdout.buffer.flush()
