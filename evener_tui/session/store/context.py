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
        self.sent: list[ContextItem] = []  # the entries, less each body that a later one replaces
        self.messages: list[Message] = []  # of `sent`
        self.present: dict[str, Carrier] = {}  # by name: the newest body, which alone is sent
        self.anchor: Anchor | None = None
        self.rewrites = 0  # counts every change but an addition at the end, so that sizes can be kept

    def add(self, entry: ContextItem) -> None:
        if entry.carrier:
            name = entry.carrier.skill.source.name
            if name in self.present:
                self._supersede(name)
            self.present[name] = entry.carrier
        self.entries.append(entry)
        self.sent.append(entry)
        self.messages.append(entry.message)

    def rewrite(self, entries: Iterable[ContextItem]) -> None:
        rewritten = list(entries)
        if rewritten != self.entries:
            self.entries, self.sent, self.messages, self.present = [], [], [], {}
            self._invalidate()
            for entry in rewritten:
                self.add(entry)

    def _supersede(self, name: str) -> None:
        """Two versions of one skill would only contradict each other."""
        at = next(at for at, entry in enumerate(self.sent) if entry.carrier is self.present[name])
        self.sent[at] = self.sent[at].without_body(
            f"[The skill `{name}` was loaded here. Its current text is further on.]"
        )
        self.messages[at] = self.sent[at].message
        self._invalidate()

    def _invalidate(self) -> None:
        self.anchor = None
        self.rewrites += 1
