"""Choosing the numbered lines that one read shows, and saying how to get the others."""

from __future__ import annotations

import os
import threading
from collections.abc import Iterable, Iterator
from itertools import groupby, islice
from typing import BinaryIO

from evener_tui.protocol.results import LineRanges, Result
from evener_tui.text import counted, listed
from evener_tui.tools.files.lines import Line, lines_from, skip_lines
from evener_tui.tools.page import NOTE_ROOM, OutputPage
from evener_tui.tools.tool import ToolError

USUAL_LINES = 2000
_LONG_LINE = 8000  # bytes; of a longer one, only the start is shown
_LINE_START = 2000  # bytes
_MOST_CUT_LINES = 4
_TABLE_START, _TABLE_END = 21, 5  # lines
_SAMPLE_BYTES = 9500
_OUTPUT_END = 6  # lines that are shown of each end of a cell's long output
_OUTPUT_WIDTH = 300  # bytes


class Excerpt:
    """Call one of the `show` methods, and then `result`."""

    def __init__(self, name: str, file: BinaryIO, total: int | None, limit: int, abandoned: threading.Event) -> None:
        """`total` is the number of lines, unless the file is too large to count them."""
        self._name, self._file, self._total, self._abandoned = name, file, total, abandoned
        self._page = OutputPage(limit - NOTE_ROOM // 2)
        self._whole: list[int] = []  # the lines that are shown whole
        self._cut: list[tuple[Line, int]] = []  # the others, each with its first column that is not shown
        self._last = 0
        self._notes: list[str] = []
        self.goes_on = False

    def show_lines(self, first: int, count: int) -> None:
        self._show(islice(self._lines(first), count))
        self._say_how_to_go_on(first)

    def show_rest_of_line(self, number: int, column: int) -> None:
        line = next(self._lines(number, column))
        if column > max(1, line.length):
            raise ToolError(f"column {column} is past the end: line {number} has {counted(line.length, 'character')}.")
        self._add(line, self._page.room, column)
        self._say_how_to_go_on(number)

    def show_table(self) -> None:
        """Its header, and some rows from each end."""
        self._page.room = min(self._page.room, _SAMPLE_BYTES)
        self._show(islice(self._lines(1), _TABLE_START))
        following = self._last + 1
        if self._total and self._total - _TABLE_END >= following and self._page.add("…"):
            self._show(self._lines(self._total - _TABLE_END + 1))
        self._notes.append(
            f"A sample of {counted(self._total, 'line') if self._total else self._size()}. For more, give offset "
            f"{following} and a limit; to compute over all rows, use shell."
        )

    def show_cells(self, first: int, output_prefix: str) -> None:
        """A notebook, with its outputs kept short."""
        for is_output, group in groupby(self._lines(first), lambda line: line.text.startswith(output_prefix)):
            lines = list(group)
            if is_output and len(lines) > 3 * _OUTPUT_END:
                self._show(lines[:_OUTPUT_END], _OUTPUT_WIDTH)
                left_out = len(lines) - 2 * _OUTPUT_END
                self._page.add(f"[More output: offset {lines[_OUTPUT_END].number}, limit {left_out}.]")
                lines = lines[-_OUTPUT_END:]
            self._show(lines, _OUTPUT_WIDTH if is_output else None)
            if self._page.full:
                break
        self._say_how_to_go_on(first)

    def result(self, *notes: str) -> Result:
        all_notes = [*notes, *self._notes]
        if any("\ufffd" in line for line in self._page.lines):
            all_notes.insert(0, "\ufffd may stand for bytes that are not UTF-8.")
        if self._cut:
            line, column = self._cut[0]
            others = [str(each.number) for each, _ in self._cut[1:]]
            also = f" Also cut: {listed(others, 3)}." if others else ""
            all_notes.append(
                f"Line {line.number} is cut: it has {line.length:,} characters.{also} "
                f"For its rest, use offset {line.number}, column {column}."
            )
        shown = counted(len({*self._whole, *(line.number for line, _ in self._cut)}) or 1, "line")
        return Result(self._page.text(*all_notes), brief=shown, unread=self._unread())

    def _lines(self, first: int, column: int = 1) -> Iterator[Line]:
        line = None
        for line in lines_from(self._file, first, range(column - 1, column + self._page.room), self._abandoned):
            yield line
        if line is None:
            count = counted(skip_lines(self._file, first, self._abandoned), "line")
            raise ToolError(f"offset {first} is past the end: {self._name} has {count}.")

    def _show(self, lines: Iterable[Line], width: int | None = None) -> None:
        for line in lines:
            is_long = max(line.length, len(line.text.encode())) > _LONG_LINE
            if is_long and not width and len(self._cut) >= _MOST_CUT_LINES:
                self._page.full = True
            if not self._add(line, width or (_LINE_START if is_long else _LONG_LINE)):
                return

    def _add(self, line: Line, width: int, column: int = 1) -> bool:
        if not self._page.lines:  # no other page would have more room for it
            width = min(width, self._page.room - len(f"{line.number}\t…\n".encode()))
        text = line.text.encode()[:width].decode(errors="ignore")
        is_cut = column - 1 + len(text) < line.length
        if not self._page.add(f"{line.number}\t{text}{'…' if is_cut else ''}"):
            return False
        self._last = line.number
        if is_cut:
            self._cut.append((line, column + len(text)))
        elif column == 1:
            self._whole.append(line.number)
        return True

    def _say_how_to_go_on(self, first: int) -> None:
        if self._total is None:
            skip_lines(self._file, self._last, self._abandoned)
        self.goes_on = self._last < self._total if self._total else bool(self._file.read(1))
        if self.goes_on:
            whole = self._total or self._size()
            self._notes.append(f"Lines {first}-{self._last} of {whole}. Continue with offset {self._last + 1}.")

    def _size(self) -> str:
        return f"a file of {self._file.seek(0, os.SEEK_END):,} bytes"

    def _unread(self) -> LineRanges:
        gaps = zip([0, *self._whole], [*self._whole, (self._total or 0) + 1], strict=True)
        return tuple((before + 1, after - 1) for before, after in gaps if after - before > 1)
