"""Splitting a response into events: server-sent events, or Ollama's one JSON object a line.

The HTTP library's readers will not do. Its lines also end at characters that JSON leaves unescaped, such as
U+0085, and its events leave out the `error:` field in which older llama-servers report an overflow.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import NamedTuple

from evener_tui.providers.adapters.wire import is_json


class Event(NamedTuple):
    name: str
    data: str


class EventSplitter:
    def __init__(self) -> None:
        self._unfinished: list[bytes] = []
        self._name = ""
        self._data: list[str] = []

    def feed(self, chunk: bytes) -> Iterator[Event]:
        """The events that `chunk` completes."""
        end = max(chunk.rfind(b"\n"), chunk.rfind(b"\r", 0, -1)) + 1  # a last CR may be half of a CRLF
        if end:
            lines = b"".join([*self._unfinished, chunk[:end]]).splitlines()
            self._unfinished.clear()
            yield from itertools.chain.from_iterable(map(self._line, lines))
        self._unfinished.append(chunk[end:])

    def end(self) -> Iterator[Event]:
        """A last event that lacks its blank line, unless the stream broke off inside it."""
        for event in self.feed(b"\n\n"):
            if event.data == "[DONE]" or event.name == "error" or is_json(event.data):
                yield event

    def _line(self, raw: bytes) -> Iterator[Event]:
        line = raw.decode(errors="replace").removeprefix("\ufeff")
        field, _, value = line.partition(":")
        if line.startswith("{"):
            yield Event("", line)
        elif field == "error":
            yield Event("error", value.strip())
        elif field == "event":
            self._name = value.strip()
        elif field == "data":
            self._data.append(value)
        elif not line:
            if data := "\n".join(self._data).strip():
                yield Event(self._name, data)
            self._name, self._data = "", []
