"""`/copy`, `/memory` and `/add-dir`, here and over SSH."""

import base64
import os

import pytest

from tests.support.agent import calls, text_in
from tests.support.files import write
from tests.support.model_server import Reply
from tests.support.sshd import Sshd
from tests.support.tui import in_terminal

ANSWER = "Use **this**:\n\n```make\nall:\n\tcc x.c\n```"


@pytest.fixture(params=["here", "over ssh"])
def place(request, tmp_path, project, home, monkeypatch):
    """The flags, the project and the home folder of the session."""
    if request.param == "here":
        yield (), project, home
        return
    with Sshd(tmp_path / "sshd") as sshd:
        monkeypatch.setenv("PATH", f"{sshd.bin}:{os.environ['PATH']}")
        (sshd.home / "shop").mkdir()
        yield ("--host", "box", "--dir", "shop"), sshd.home / "shop", sshd.home


def test_a_prompt_starts_it_memory_is_edited_a_folder_added_and_the_answer_copied(place, project, stub, tmp_path):
    flags, shop, home = place
    library = write(home / "my library/lib.py", "LIBRARY TEXT\n").parent
    replies = iter([Reply("first answer"), calls("read_file", file_path=f"{library}/lib.py"), Reply(ANSWER)])
    stub.script = lambda _: next(replies)
    editor = write(tmp_path / "edit.sh", 'echo "Hum in $(basename "$1")." >> "$1"')
    with in_terminal(project, *flags, "hello there", stub=stub, EDITOR=f"sh {editor}") as terminal:
        terminal.wait_for("first answer")
        terminal.play(
            ("/memory\r", "AGENTS.md · not written yet"),
            ("\r", "once you /trust this project"),
            ("/memory\r", "not given until /trust"),
            ("\x1b[B\r", "Reloaded"),
            ("/add-dir '~/my library'\r", "Added"),
            ("read it\r", "cc x.c"),
            ("/copy\r", "The last answer"),
            ("/add-dir\r", "Added folders"),
            ("\x1b[3~", "no longer added"),
        )
        terminal.send("/quit\r")
        terminal.process.wait(20)
    assert b"\x1b]52;c;" + base64.b64encode(ANSWER.encode()) + b"\x07" in terminal.output
    assert [(each / "AGENTS.md").read_text() for each in (shop, home / ".config/evener")] == ["Hum in AGENTS.md.\n"] * 2
    assert (text_in(stub.requests[-1]).count("Hum in"), "LIBRARY TEXT" in text_in(stub.requests[-1])) == (1, True)
