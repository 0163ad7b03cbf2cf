"""A code block under a line that is only a path is that file. A `console` block is run, and its output expected."""

import re
import shlex
from pathlib import Path

import pytest

from tests.extensions.authoring import runner
from tests.support.files import write

BLOCK = re.compile(r"^(?:`(\S+)`:\n\n)?```(\w+)\n(.*?)^```$", re.M | re.S)


@pytest.mark.parametrize("page", ["skills", "commands", "plugins", "settings"])
def test_the_examples_of_a_page_work_in_order(page, project, capsys, monkeypatch):
    monkeypatch.chdir(project)
    blocks = BLOCK.findall((Path(__file__).parents[2] / "docs" / f"{page}.md").read_text())
    assert "console" in [language for _, language, _ in blocks]
    for path, _, text in blocks:
        if path:
            write(Path(path).expanduser(), text)
            continue
        for command, expected in re.findall(r"^\$ evener-tui (.*)\n(.*)", text, re.M):
            ran = runner(capsys)(*shlex.split(command))
            assert ran.code == 0, ran.err
            assert expected in ran.out
