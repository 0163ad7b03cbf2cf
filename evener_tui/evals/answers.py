"""Reading the JSON that a model was asked for, whatever it put around it."""

from __future__ import annotations

import json
import re
from contextlib import suppress
from typing import TypeVar

import msgspec

T = TypeVar("T")

_FLAT_OBJECT = re.compile(r'\{(?:[^{}"]|"(?:[^"\\]|\\.)*+")*+\}', re.S)


def objects_in(answer: str, kind: type[T]) -> list[T]:
    """Each object of that shape, so that prose, a code fence or an end that was cut off loses none of the others."""
    found = []
    for written in _FLAT_OBJECT.findall(answer):
        with suppress(ValueError, RecursionError):
            found.append(msgspec.convert(json.loads(written, strict=False), kind, strict=False))
    return found
