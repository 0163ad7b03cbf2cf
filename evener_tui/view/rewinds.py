"""The words for what a session changed, and for a rewind that is done."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from evener_tui.protocol import events as ev
from evener_tui.protocol.changes import Diffs, FileDiff
from evener_tui.text import counted, one_line
from evener_tui.view.diffs import whole_diff
from evener_tui.view.parts import GAP, Part, Text
from evener_tui.view.styled import Line


def outcome_lines(left: Iterable[ev.LeftFile], copies: str) -> Iterator[str]:
    """What a rewind's message has no room for."""
    yield from (f"{each.path}: {each.reason}." for each in left)
    if copies:
        yield f"What it replaced or could not merge is saved in {copies}"


def deletion_question(title: str, saved_copies: int) -> str:
    copies = f", and the {counted(saved_copies, 'file')} that its rewinds saved" if saved_copies else ""
    return f"Delete the session “{one_line(title, 60)}” with its undo records{copies}? This cannot be taken back."


def diff_sections(diffs: Diffs) -> list[list[Part]]:
    """An overview, then a section for each file that has lines to show. A single file needs no overview."""
    gaps: list[Part] = [Text(((gap, ""),), (("! ", "bold warning"),)) for gap in diffs.gaps]
    sections = [[Text(file_heading(file, "bold")), *whole_diff(file.diff, ())] for file in diffs.files if file.diff]
    if len(diffs.files) == len(sections) == 1:
        return [[*gaps, *sections[0]]]
    overview = [Text(file_heading(file, "")) for file in diffs.files] or [Text.of("No file changed.")]
    return [[*overview, *gaps], *([GAP, *section] for section in sections)]


def file_heading(file: FileDiff, role: str) -> Line:
    added, removed = file.diff.count("\n+"), file.diff.count("\n-")
    counts = ((f" +{added}", "added"), (f" -{removed}", "removed")) if file.diff else ()
    return ((file.path, role), *counts, (f" · {file.remark}" if file.remark else "", "muted"))
