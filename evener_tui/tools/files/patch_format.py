"""The patch format that OpenAI's models are trained on."""

from __future__ import annotations

from msgspec import Struct

from evener_tui.lazy_regex import lazy_regex
from evener_tui.text import one_line
from evener_tui.tools.tool import ToolError

_BEGIN, _END = "*** Begin Patch", "*** End Patch"
_FILE = lazy_regex(r"\*\*\* (Add|Delete|Update) File: *(\S.*?)\s*")
_MOVE = lazy_regex(r"\*\*\* Move to: *(\S.*?)\s*")
_LINE_NUMBERS = lazy_regex(r"-\d+(,\d+)? \+\d+(,\d+)? @@.*")  # of a unified diff


class Hunk(Struct):
    anchors: list[str] = []  # lines that come before it, the outermost first
    lines: list[tuple[str, str]] = []  # each a sign and its text
    at_end: bool = False

    def side(self, sign: str) -> list[str]:
        """The lines before it, for `-`, or after it."""
        return [text for each, text in self.lines if each in (" ", sign)]


class Section(Struct):
    action: str  # Add, Delete or Update
    path: str
    move_to: str = ""
    hunks: list[Hunk] = []


def parse_patch(patch: str) -> list[Section]:
    """A fence or a shell's here-document around it is passed over."""
    lines = patch.replace("\r\n", "\n").split("\n")
    bounds = [line.rstrip(" *") for line in lines]
    if _BEGIN not in (line.lstrip() for line in bounds) or _END not in bounds:
        raise ToolError(f'A patch starts with the line "{_BEGIN}" and ends with the line "{_END}".')
    sections: list[Section] = []
    is_inside = False
    for number, (line, bound) in enumerate(zip(lines, bounds, strict=True), 1):
        if bound == _END or (not is_inside and bound.lstrip() == _BEGIN):
            is_inside = bound != _END
        elif not is_inside and not line.startswith(("***", "@@", "+", "-")):
            continue
        elif is_inside and (named := _FILE.fullmatch(line)):
            sections.append(Section(named[1], named[2]))
        elif not (is_inside and sections and _add_line(sections[-1], line)) and line.strip():
            raise ToolError(
                f"Line {number} of the patch is out of place: {one_line(line, 80)}\nUnder *** Add File: PATH each line "
                "starts with +, and under *** Update File: PATH with @@, a space, - or +."
            )
    if is_inside or not sections:
        raise ToolError(f'The patch needs *** Add File, *** Update File or *** Delete File, and then "{_END}".')
    for section in sections:
        _finish(section)
    return sections


def _add_line(section: Section, line: str) -> bool:
    """Whether it belongs there. An empty line stands for an empty line of the file, and has no sign yet."""
    hunks = section.hunks
    if section.action == "Delete" or (section.action == "Add" and line[:1] not in ("+", "")):
        return False
    if moved := _MOVE.fullmatch(line):
        section.move_to = moved[1]
    elif line.rstrip() == "*** End of File" and hunks:
        hunks[-1].at_end = True
    elif line.startswith("@@"):
        if not hunks or hunks[-1].lines:
            hunks.append(Hunk())
        if (anchor := line[2:].strip()) and not _LINE_NUMBERS.fullmatch(anchor):
            hunks[-1].anchors.append(anchor.removesuffix("@@").strip())
    elif line[:1] in (" ", "-", "+", ""):
        if not hunks:
            hunks.append(Hunk())
        hunks[-1].lines.append((line[:1], line[1:]))
    else:
        return False
    return True


def _finish(section: Section) -> None:
    for hunk in section.hunks:
        while hunk.lines and not hunk.lines[-1][0]:  # these only set it apart from what follows
            hunk.lines.pop()
        hunk.lines = [(sign or " ", text) for sign, text in hunk.lines]
    section.hunks = [hunk for hunk in section.hunks if hunk.lines]
    if section.action == "Update" and not (section.hunks or section.move_to):
        raise ToolError(f"The patch has no lines under *** Update File: {section.path}.")
