"""What the model is sent: the retained messages, and which skills are whole in them."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Literal

import msgspec

from evener_tui.protocol.events import Carrier
from evener_tui.protocol.messages import Message

EntryKind = Literal["request", "command", "reply", "result", "summary", "skill", "notice", "nudge", "inventory"]


@dataclass(frozen=True, slots=True)
class ContextItem:
    kind: EntryKind
    message: Message
    turn: int
    input_id: str | None = None
    carrier: Carrier | None = None
    restored: bool = False  # a compaction put it here, so another would gain nothing from it

    def without_body(self, instead: str) -> ContextItem:
        return replace(self, message=msgspec.structs.replace(self.message, text=instead), carrier=None)


@dataclass(frozen=True, slots=True)
class Anchor:
    """A server counted `tokens` in a request of the first `length` entries."""

    prompt_digest: str
    tokens: int
    length: int


class Context:
    def __init__(self) -> None:
        self.entries: list[ContextItem] = []
        self.present: dict[str, Carrier] = {}  # by name: the newest body, which alone is sent
        self.anchor: Anchor | None = None

    def add(self, entry: ContextItem) -> None:
        self.entries.append(entry)
        if entry.carrier:
            name = entry.carrier.skill.source.name
            if name in self.present:
                self.anchor = None  # its count includes the body that this one replaces
            self.present[name] = entry.carrier

    def rewrite(self, entries: Iterable[ContextItem]) -> None:
        rewritten = list(entries)
        if rewritten != self.entries:
            self.entries, self.present, self.anchor = [], {}, None
            for entry in rewritten:
                self.add(entry)

    def projected(self) -> list[ContextItem]:
        """The entries as they are sent. Two versions of one skill would only contradict each other."""
        return [self._current(entry) if entry.carrier else entry for entry in self.entries]

    def _current(self, entry: ContextItem) -> ContextItem:
        assert entry.carrier
        name = entry.carrier.skill.source.name
        if self.present[name] is entry.carrier:
            return entry
        return entry.without_body(f"[The skill `{name}` was loaded here. Its current text is further on.]")
