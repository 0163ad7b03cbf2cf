"""A Jupyter notebook as text, which is read, searched and edited in place of its JSON.

%% cell 1: code
print("hello")
%%> hello
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from uuid import uuid4

from evener_tui.text import counted, without_colour
from evener_tui.tools.tool import ToolError

_HEADING = r" (?:new cell|cell(?: (\d{1,9}))?): (code|markdown|raw) *"
_Cell = dict[str, Any]


def is_notebook(path: Path) -> bool:
    return path.suffix.lower() == ".ipynb"


def notebook_in(text: str) -> Notebook | None:
    """Nothing for one that is damaged, as by a merge, or of format 3. That is ordinary text."""
    try:
        return Notebook(text)
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return None


class Notebook:
    def __init__(self, stored: str) -> None:
        self._stored = stored
        self._whole = json.loads(stored.removeprefix("\ufeff"))
        self._cells: list[_Cell] = self._whole["cells"]
        sources = "\n".join(_joined(cell["source"]) for cell in self._cells)
        self._sign = "%%"  # it grows until no line of source could be taken for one of ours
        while re.search(rf"(?m)^{self._sign}(>|{_HEADING}\r?$)", sources):
            self._sign += "%"
        self.output_prefix = f"{self._sign}>"
        self.text = "".join(f"{line}\n" for line in self._lines()) or f"{self._sign} new cell: code\n"
        self.text.encode()  # JSON can spell half a surrogate pair

    @property
    def how_to_edit(self) -> str:
        return (
            f'Edit this text, not the JSON. A line "{self._sign} new cell: code" (or markdown) adds a cell; '
            "removing a heading and its source deletes one."
        )

    def _lines(self) -> Iterator[str]:
        for number, cell in enumerate(self._cells, 1):
            heading = f" cell {number}: {cell['cell_type']}"
            if not re.fullmatch(_HEADING, heading):
                raise ValueError(heading)
            yield self._sign + heading
            if source := _joined(cell["source"]):
                yield source
            if printed := without_colour("".join(map(_output, cell.get("outputs") or ()))):
                yield from (f"{self.output_prefix} {line}" for line in printed.removesuffix("\n").split("\n"))

    def edited(self, text: str) -> tuple[str, str]:
        """The JSON for a changed `text`, laid out as the file was, and what became of the outputs."""
        cells: list[_Cell] = []
        cleared, unused = 0, dict(enumerate(self._cells, 1))
        for number, kind, source in self._sections(text):
            if number is not None and number not in unused:
                raise ToolError(f"Cell {number} is there twice, or is new. Keep the old numbers. {self.how_to_edit}")
            cell = self._new_cell() if number is None else unused.pop(number)
            if (kind, source) != (cell["cell_type"], _joined(cell["source"])):
                cleared += bool(cell.get("outputs"))
                cell = _with_source(cell, kind, source)
            cells.append(cell)
        if cells == self._cells:
            raise ToolError("That changes only outputs, which come from running the notebook. Change a cell's source.")
        note = f"The old output of {counted(cleared, 'changed cell')} was cleared." if cleared else ""
        return self._as_stored(self._whole | {"cells": cells}), f"Nothing was run, and no output is edited. {note}"

    def _sections(self, text: str) -> Iterator[tuple[int | None, str, str]]:
        sections: list[tuple[re.Match[str], list[str]]] = []
        for line in text.removesuffix("\n").split("\n") if text else ():
            if heading := re.fullmatch(self._sign + _HEADING, line.removesuffix("\r")):
                sections.append((heading, []))
            elif line.startswith(self.output_prefix) or not (sections or line.strip()):
                continue
            elif sections:
                sections[-1][1].append(line)
            else:
                raise ToolError(f"That leaves text before the first cell's heading. {self.how_to_edit}")
        for heading, lines in sections:
            yield int(heading[1]) if heading[1] else None, heading[2], "\n".join(lines)

    def _new_cell(self) -> _Cell:
        cell: _Cell = {"cell_type": "", "metadata": {}, "source": []}
        has_ids = self._whole.get("nbformat_minor", 0) >= 5  # before that, one is invalid
        return cell | {"id": uuid4().hex[:8]} if has_ids else cell

    def _as_stored(self, whole: dict[str, Any]) -> str:
        stored = self._stored
        indent = re.match(r"\s*\{\r?\n([ \t]*)", stored.removeprefix("\ufeff"))
        escapes = stored.isascii() and not self.text.isascii()
        text = json.dumps(whole, indent=indent[1] if indent else None, ensure_ascii=escapes)
        if "\r\n" in stored:
            text = text.replace("\n", "\r\n")
        return stored[: stored.index("{")] + text + stored[stored.rindex("}") + 1 :]


def _with_source(cell: _Cell, kind: str, source: str) -> _Cell:
    changed = cell | {"cell_type": kind, "source": source}
    if isinstance(cell["source"], list):
        changed["source"] = source.splitlines(keepends=True)
    if kind == "code":
        changed |= {"execution_count": None, "outputs": []}
    for key in ("attachments",) if kind == "code" else ("execution_count", "outputs"):
        changed.pop(key, None)
    return changed if changed.keys() == cell.keys() else dict(sorted(changed.items()))


def _joined(text: str | list[str]) -> str:
    return "".join(text)


def _output(output: dict[str, Any]) -> str:
    if output.get("output_type") == "stream":  # it may stop in the middle of a line, which the next one ends
        return _joined(output.get("text", ""))
    if output.get("output_type") == "error":
        return "\n".join(output.get("traceback") or [f"{output.get('ename')}: {output.get('evalue')}"]) + "\n"
    data = output.get("data", {})
    shown = next((kind for kind in ("text/markdown", "text/plain", "text/html") if kind in data), None)
    lines = [_joined(data[shown])] if shown else []
    lines += (f"[{kind}, not shown]" for kind in data if not shown or kind.startswith("image/"))
    return "".join(f"{line}\n" for line in lines)
