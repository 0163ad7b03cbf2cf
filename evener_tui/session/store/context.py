"""What the model is sent: the retained messages, and which instructions are whole in them."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Literal, NamedTuple

import msgspec
from msgspec.structs import replace

from evener_tui.protocol.events import Carrier
from evener_tui.protocol.instructions import Instruction
from evener_tui.protocol.messages import Message

ItemKind = Literal["request", "command", "reply", "result", "summary", "skill", "notice", "nudge", "inventory"]


class Delivery(NamedTuple):
    """One delivery of an instruction."""

    invocation: str
    instruction: Instruction


class ContextItem(msgspec.Struct, frozen=True):
    kind: ItemKind
    message: Message
    turn: int
    input_id: str | None = None
    carrier: Carrier | None = None  # if it holds a skill, the version that it holds
    restored: bool = False  # a compaction put it here, so another would gain nothing from it
    holds: tuple[Delivery, ...] = ()  # the instructions that are whole in it
    files: tuple[str, ...] = ()  # the URIs of the files that a tool's result shows

    def without_body(self, instead: str) -> ContextItem:
        message = replace(self.message, text=instead)
        if hasattr(message, "images"):
            message = replace(message, images=())
        return replace(self, message=message, carrier=None, holds=(), files=())


class Anchor(msgspec.Struct, frozen=True):
    """A server counted `tokens` in a request of the first `length` entries."""

    prompt_digest: str
    tokens: int
    length: int


class Context:
    def __init__(self) -> None:
        self.entries: list[ContextItem] = []
        self.sent: list[ContextItem] = []  # the entries, less each skill's body that a later one replaces
        self.messages: list[Message] = []  # of `sent`
        self.positions: dict[str, int] = {}  # by invocation: which of `sent` holds that instruction
        self.present: dict[str, Carrier] = {}  # by a skill's name: its newest body, which alone is sent
        self.anchor: Anchor | None = None
        self.rewrites = 0  # counts every change but an addition at the end, so that sizes can be kept

    def add(self, entry: ContextItem) -> None:
        if entry.carrier:
            name = entry.carrier.skill.source.name
            if name in self.present:
                self._supersede(name)
            self.present[name] = entry.carrier
        self.positions.update((held.invocation, len(self.entries)) for held in entry.holds)
        self.entries.append(entry)
        self.sent.append(entry)
        self.messages.append(entry.message)

    def mark_last(self, held: Delivery) -> None:
        """Says that the latest message is this instruction's text."""
        self.entries[-1] = self.sent[-1] = replace(self.entries[-1], holds=(*self.entries[-1].holds, held))
        self.positions[held.invocation] = len(self.entries) - 1

    def held(self) -> list[Delivery]:
        return [held for position in sorted(set(self.positions.values())) for held in self.sent[position].holds]

    def rewrite(self, entries: Iterable[ContextItem]) -> None:
        rewritten = list(entries)
        if rewritten != self.entries:
            self.entries, self.sent, self.messages, self.positions, self.present = [], [], [], {}, {}
            self._invalidate()
            for entry in rewritten:
                self.add(entry)

    def _supersede(self, name: str) -> None:
        """Two versions of one skill would only contradict each other."""
        at = self.positions.pop(self.present[name].invocation)
        instead = f"[The skill `{name}` was loaded here. Its current text is further on.]"
        self.sent[at] = self.sent[at].without_body(instead)
        self.messages[at] = self.sent[at].message
        self._invalidate()

    def _invalidate(self) -> None:
        self.anchor = None
        self.rewrites += 1


def unanswered_results(context: Context) -> list[int]:
    """The positions of the results of the latest reply's calls, less those that hold an instruction."""
    positions = []
    for at in range(len(context.entries) - 1, -1, -1):
        entry = context.entries[at]
        if entry.kind == "reply":
            break
        if entry.kind == "result" and not entry.holds:
            positions.append(at)
    return positions[::-1]
