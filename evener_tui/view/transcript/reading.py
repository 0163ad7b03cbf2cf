"""A reader's place in a transcript: its detail level, the row being browsed, and the search."""

from __future__ import annotations

import re
from bisect import bisect_left
from itertools import islice, takewhile

from evener_tui.view.parts import HOW_TO_OPEN, text_in
from evener_tui.view.styled import plain
from evener_tui.view.transcript import entries as en
from evener_tui.view.transcript.fold import Transcript
from evener_tui.view.transcript.layout import is_open, parts_of
from evener_tui.view.transcript.phrases import searchable
from evener_tui.view.viewport import RowPlace, Viewport


class TranscriptReading:
    def __init__(self, transcript: Transcript, level: int) -> None:
        self.transcript = transcript
        self.level = level
        self.viewport = Viewport(
            lambda: transcript.shown[self.level], lambda index: parts_of(transcript.entries[index], self.level)
        )
        self.current: en.Entry | None = None  # set while browsing
        self.query = ""

    def act(self, action: str | None) -> bool:
        """Does an action of `keys.MAIN` or `keys.BROWSING` that only moves the reader. False for any other."""
        match action:
            case "previous" | "next":
                self.step(-1 if action == "previous" else 1)
            case "first" | "last":
                self.jump(-1 if action == "first" else 1)
            case "page_up" | "page_down":
                self.scroll(max(1, self.viewport.height - 2) * (-1 if action == "page_up" else 1))
            case "toggle":
                self.toggle()
            case "browse":
                self.browse()
            case "leave":
                self.leave()
            case _:
                return False
        return True

    def browse(self) -> None:
        """Starts at the last entry in sight, or at one of the same turn that says that this is how to open it."""
        if rows := self.viewport.rows():
            self.current = self._offering([place for place, _ in rows]) or self.transcript.entries[rows[-1][0].entry]
            self.viewport.top = rows[0][0]

    def _offering(self, places: list[RowPlace]) -> en.Entry | None:
        for place in reversed(places):
            entry = self.transcript.entries[place.entry]
            if not entry.opened and HOW_TO_OPEN in text_in(parts_of(entry, self.level)[place.part]):
                return entry
            if isinstance(entry, en.RequestEntry) and not place.part:
                break
        return None

    def leave(self) -> None:
        if self.current:
            self.current, self.query = None, ""
            self.viewport.scroll(0)

    def step(self, direction: int) -> None:
        assert self.current
        shown = self.transcript.shown[self.level]
        at = bisect_left(shown, self.current.index + (direction > 0)) - (direction < 0)
        self._go(at, direction)

    def jump(self, direction: int) -> None:
        """To the first entry, or the last."""
        self._go(0 if direction < 0 else len(self.transcript.shown[self.level]) - 1, -direction)

    def scroll(self, distance: int) -> None:
        """Keeps the browsed entry among those in sight."""
        self.viewport.scroll(distance)
        if self.current and (rows := self.viewport.rows()):
            index = min(max(self.current.index, rows[0][0].entry), rows[-1][0].entry)
            self.current = self.transcript.entries[index]

    def toggle(self) -> None:
        """From closed to whole. A row that the level opened only in part is made whole first."""
        if entry := self.current:
            before = parts_of(entry, self.level)
            was_open, entry.opened = is_open(entry, self.level), True
            entry.opened = not (was_open and parts_of(entry, self.level) == before)
            self._reveal(entry)

    def find(self, direction: int, *, from_end: bool = False) -> bool:
        """Goes to the nearest match, round the ends. A hidden one is opened, at a level that shows it."""
        assert self.current
        entries, query = self.transcript.entries, self.query.lower()
        start = len(entries) - 1 if from_end else self.current.index + direction
        order = (entries[(start + direction * step) % len(entries)] for step in range(len(entries)))
        found = next((entry for entry in order if query in searchable(entry).lower()), None)
        if found is None:
            return False
        levels = (*range(self.level, en.FULL + 1), *range(self.level))
        self.level = next(level for level in levels if self._shows(level, found))
        self.current = found
        if not any(query in text_in(part).lower() for part in parts_of(found, self.level)):
            found.opened = True
        parts = parts_of(found, self.level)
        part = next((at for at, part in enumerate(parts) if query in text_in(part).lower()), 0)
        rows = takewhile(
            lambda row: row[0][:2] == (found.index, part), self.viewport.onwards(RowPlace(found.index, part))
        )
        matching = (place for place, line in rows if query in plain(line).lower())
        self.viewport.reveal(next(matching, RowPlace(found.index, part)))
        return True

    def matches(self, text: str) -> list[range]:
        return [range(*found.span()) for found in re.finditer(re.escape(self.query), text, re.I)] if self.query else []

    def _shows(self, level: int, entry: en.Entry) -> bool:
        shown = self.transcript.shown[level]
        at = bisect_left(shown, entry.index)
        return at < len(shown) and shown[at] == entry.index

    def _go(self, at: int, direction: int) -> None:
        shown = self.transcript.shown[self.level]
        while 0 <= at < len(shown):
            entry = self.transcript.entries[shown[at]]
            if parts_of(entry, self.level):  # an answer that was retried is empty
                self.current = entry
                self._reveal(entry)
                return
            at += direction

    def _reveal(self, entry: en.Entry) -> None:
        """Shows as much of the entry as fits, from its start."""
        viewport = self.viewport
        own = takewhile(lambda row: row[0].entry == entry.index, viewport.onwards(RowPlace(entry.index)))
        places = [place for place, _ in islice(own, viewport.height)]
        rows = viewport.rows()
        if not places or not rows:
            return
        lowest = [places[-1], *(place for place, _ in islice(viewport.backwards(places[-1]), viewport.height - 1))][-1]
        viewport.top = max(lowest, min(rows[0][0], places[0]))
