"""Marking the entries of a transcript that a rewind took back, and unmarking them for a redo."""

from __future__ import annotations

from collections.abc import Sequence

from evener_tui.protocol import events as ev
from evener_tui.view.rewinds import outcome_lines
from evener_tui.view.transcript import entries as en


class TakenBack:
    def __init__(self) -> None:
        self._marked: list[list[en.Entry]] = []  # by each rewind that still stands

    def apply(self, event: ev.Rewound, entries: Sequence[en.Entry]) -> en.Note:
        """Returns the rewind's own row."""
        rewind = event.rewind
        if not event.failed:
            if not rewind.redo:
                self._marked.append(_from_input(rewind.input_id, entries) if rewind.conversation else [])
            for entry in (self._marked or [[]]).pop() if rewind.redo else self._marked[-1]:
                entry.taken_back = not rewind.redo
                entry.revision += 1
        details = tuple(outcome_lines(event.left, "" if event.failed else rewind.copies))
        message = " ".join((event.message, *details[-1:])) if event.left else event.message
        notice = ev.Notice("rewound", message, "warning" if event.left or event.failed else "info", details=details)
        return en.Note(notice, event.failed)


def _from_input(input_id: str, entries: Sequence[en.Entry]) -> list[en.Entry]:
    """Warnings stay in sight: most are about the set-up or the files, which are still as they say."""
    starts = (
        each.index
        for each in reversed(entries)
        if isinstance(each, en.RequestEntry) and each.event.input_id == input_id
    )
    later = entries[next(starts, len(entries)) :]
    return [each for each in later if not (each.taken_back or _is_warning(each))]


def _is_warning(entry: en.Entry) -> bool:
    return isinstance(entry, en.Note) and entry.notice.level == "warning" and not entry.error
