"""What a tool call asks and answers. These types are stored in journals."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

from evener_tui.protocol.messages import Image, Value

DENIED_BY = "denied by "  # starts the brief of a call that a rule denied
NEEDS_APPROVAL = "it needs approval"  # why a call was denied, where there is no other reason


class Approval(Value, frozen=True):
    """A question for the user. Allowing it for the session remembers `grant`, unless that is empty."""

    title: str  # "Run this command?"
    kind: Literal["command", "diff", "path"]
    body: str  # the whole command, unified diff or path
    grant: str
    grant_label: str  # completes "Allow ... for this session"
    rules: tuple[str, ...] = ()  # narrow allow rules to offer, which the user may edit: "Bash(pytest *)"
    offers_read_only: bool = False  # the command only reads, so the read-only set is a choice too
    reason: str = ""  # why it asks, where that is not simply for want of a rule


LineRanges = tuple[tuple[int, int], ...]  # each from its first line to its last


_BROKEN_PIPE = 141  # as `yes` gets in `yes | head`
_CONDITIONS = ("[", "[[", "((", "test", "read")


class CommandPart(Value, frozen=True):
    """A simple command that began to run, within a command line."""

    command: str  # as written, so before any expansion. A long one is cut, and ends in " …".
    exit_code: int | None = None  # None if it was stopped, was put in the background, or its code could not be told

    @property
    def program(self) -> str:
        words = self.command.split() or [""]
        return next((word for word in words if "=" not in word), words[0])

    @property
    def failed(self) -> bool:
        """A condition that was false has not failed."""
        is_condition = self.program in _CONDITIONS or self.command.startswith("((")
        return self.exit_code not in (0, None, _BROKEN_PIPE) and not is_condition


class Result(Value, frozen=True):
    text: str  # what the model reads
    is_error: bool = False
    brief: str = ""  # for the call's closed row: "120 lines", "exit 0"
    diff: str = ""  # for its open row, in place of `text`
    images: tuple[Image, ...] = ()
    details: dict[str, Any] | None = None
    seen: dict[str, str] = {}  # by file URI, the digest of each file that the model now knows the content of
    allowed_by: str = ""  # for the call's row: "rule pytest *"
    unread: LineRanges = ()  # what this call has not shown of those files
    verbatim: bool = False  # the text is the user's own, or a template's body, so no secret is hidden in it
    parts: tuple[CommandPart, ...] = ()  # of a shell command that has ended: the latest 100. A job's are in `JobEnded`.

    @property
    def has_failure(self) -> bool:
        return self.is_error or any(part.failed for part in self.parts)


class Seen(NamedTuple):
    """What the model knows of a file."""

    digest: str
    unread: LineRanges = ()


def seen_after(result: Result, before: Mapping[str, Seen]) -> dict[str, Seen]:
    """The entries that `result` changes. Pages of the same content add up."""
    after = {}
    for uri, digest in result.seen.items():
        unread = result.unread
        if uri in before and before[uri].digest == digest:
            overlaps = ((max(a, c), min(b, d)) for a, b in before[uri].unread for c, d in unread)
            unread = tuple((first, last) for first, last in overlaps if first <= last)
        after[uri] = Seen(digest, unread)
    return after
