"""What the calls of one turn did, added up as they end."""

from __future__ import annotations

from collections import Counter

from msgspec import Struct, field

from evener_tui.lazy_regex import lazy_regex
from evener_tui.protocol.call_subject import call_subject
from evener_tui.protocol.events import FilesRecorded
from evener_tui.protocol.hooks import THEN_CHANGED
from evener_tui.protocol.messages import ToolCall
from evener_tui.protocol.results import DENIED_BY, Result

_LINE_COUNTS = lazy_regex(r"\+(\d+) -(\d+)")  # an edit's brief; its diff may have been shortened


class TurnWork(Struct):
    acted: bool = False  # a call that can change something was started
    files: set[str] = field(default_factory=set)
    recorded: set[str] = field(default_factory=set)  # also those of commands and delegates
    unnamed: int = 0  # how many more were recorded
    added: int = 0
    removed: int = 0
    hook_changed: bool = False  # a hook changed an edited file, so those two are no longer its counts
    failures: Counter[tuple[str, str]] = field(default_factory=Counter)  # by tool and subject
    denied: int = 0

    @property
    def failed(self) -> int:
        """Without those that worked when tried again, such as a test that was run before its fix and after it."""
        return self.failures.total()

    @property
    def files_changed(self) -> int:
        """Format 1 has no records, and neither has a write outside the project."""
        return max(len(self.files), len(self.recorded) + self.unnamed)

    def count_recorded(self, event: FilesRecorded) -> None:
        self.acted = True
        self.recorded.update(event.files)
        self.unnamed += event.count - len(event.files)

    def count(self, call: ToolCall, result: Result, *, denied: bool) -> None:
        denied = denied or (result.is_error and result.brief.startswith(DENIED_BY))
        self.denied += denied
        if result.is_error and not denied:
            self.failures[call.name, call_subject(call)] += 1
        elif self.failures and not result.is_error:
            self.failures.pop((call.name, call_subject(call)), None)
        if result.diff and not result.is_error:
            self.acted = True
            self.files.update(result.seen or [call_subject(call)])
            self.hook_changed |= result.brief.endswith(THEN_CHANGED)
            if counts := _LINE_COUNTS.match(result.brief):
                self.added += int(counts[1])
                self.removed += int(counts[2])
