"""The README's picture: the real program in a pseudo-terminal, with a scripted model.

python -m benchmarks.screenshot docs/screenshot.svg
"""

from __future__ import annotations

import re
import shutil
import sys
from collections.abc import Iterator
from html import escape
from itertools import groupby
from pathlib import Path

from benchmarks.terminal_meter import scratch_project
from tests.support.agent import calls
from tests.support.files import write
from tests.support.model_server import ModelStub, Reply
from tests.support.terminal import Terminal
from tests.support.tui import in_terminal

_CELL, _ROW, _MARGIN = 9, 19, 10
_ROWS = 25  # the banner, with its scratch path, has then scrolled away
_ANSWER = "`retry()` now stops at its deadline, and the tests pass."
_CLIENT = "def retry(send, late):\n    while True:\n        send()\n"
_TEST = (
    "import client, unittest\nclass Retry(unittest.TestCase):\n    def test_late(_): client.retry(exit, lambda: 1)\n"
)


def _shapes(terminal: Terminal) -> Iterator[str]:
    for y, cells in enumerate(terminal.cells):
        top = _MARGIN + y * _ROW
        for look, run in groupby(enumerate(cells), lambda pair: pair[1]._replace(data="")):
            columns, letters = zip(*((x, cell.data) for x, cell in run), strict=True)
            ink, paper = (look.bg, look.fg) if look.reverse else (look.fg, look.bg)
            left = _MARGIN + columns[0] * _CELL
            if look.reverse:
                yield f'<rect x="{left}" y="{top}" width="{len(columns) * _CELL}" height="{_ROW}" fill="#{paper}"/>'
            style = ' font-weight="bold"' * look.bold + ' text-decoration="underline"' * look.underscore
            for word in re.finditer(r"\S+", "".join(letters)):  # placed one by one, since fonts differ in width
                place = f'x="{left + word.start() * _CELL}" y="{top + 14}" textLength="{len(word[0]) * _CELL}"'
                yield f'<text {place} fill="#{ink}"{style}>{escape(word[0])}</text>'


def main(path: Path) -> None:
    replies = iter(
        [
            calls("edit_file", file_path="client.py", old_string="True", new_string="not late()"),
            calls("shell", command="python3 -m unittest -q"),
            Reply(_ANSWER),
        ]
    )
    with scratch_project() as project, ModelStub(lambda _: next(replies), window=32_000) as stub:
        shutil.copytree(Path(__file__).parents[1] / "examples/extensions", project, dirs_exist_ok=True)
        write(project / "client.py", _CLIENT)
        write(project / "test_client.py", _TEST)
        write(project / ".gitignore", "__pycache__\n")
        flags = ("--theme", "dark", "--trust", "--permissions", "auto")
        with in_terminal(project, *flags, stub=stub, size=(88, _ROWS)) as terminal:
            terminal.send("fix the retry loop with /careful\tin our /house\t\r")
            terminal.wait_until(lambda: "checks met" in terminal.text and "interrupts" not in terminal.text)
            terminal.send("now /re")
            terminal.wait_for("/release-notes")
            terminal.pump(0.2)
            size = f'width="{88 * _CELL + 2 * _MARGIN}" height="{_ROWS * _ROW + 2 * _MARGIN}"'
            font = 'font-family="DejaVu Sans Mono, Menlo, Consolas, monospace" font-size="15"'
            head = f'<svg xmlns="http://www.w3.org/2000/svg" {size} {font}>\n<rect {size} rx="6" fill="#1c1c1c"/>'
            path.write_text("\n".join([head, *_shapes(terminal), "</svg>\n"]), encoding="utf-8")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
