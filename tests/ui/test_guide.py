"""docs/guide.md, followed key by key in a terminal. `EVENER_PROGRAM` names an installed program to try instead."""

import os
import re
import subprocess
from pathlib import Path

from tests.support.agent import calls, skills_in, text_in
from tests.support.files import needs
from tests.support.model_server import Reply
from tests.support.program import PROGRAM
from tests.support.terminal import Terminal
from tests.support.tui import READY, model_flags

GUIDE = (Path(__file__).parents[2] / "docs/guide.md").read_text()
INSTALLED = os.environ.get("EVENER_PROGRAM")
PAUSE = 1  # seconds: an approval takes Enter only after a pause
TEST = calls("shell", command="python3 -m unittest")
FIX = calls(
    "edit_file", file_path="prices.py", old_string="- discount_percent", new_string="* (1 - discount_percent / 100)"
)


def test_the_guide_leads_to_a_reviewed_undone_and_redone_fix(tmp_path, stub):
    _, making = re.findall(r"```sh\n(.*?)```", GUIDE, re.S)
    asking, receipt, question, own_command = re.findall(r"```text\n(.*?)\n```", GUIDE, re.S)
    subprocess.run(["bash", "-e", "-c", making], cwd=tmp_path, check=True)
    needs("bwrap")
    asked = question.splitlines()[0]
    commit = calls("shell", command=asked.removeprefix("? Run  "))
    prices, replies = tmp_path / "practice/prices.py", iter([TEST, FIX, commit])
    buggy = prices.read_text()
    stub.script = lambda _: next(replies, Reply("Fixed."))
    command = [*([INSTALLED] if INSTALLED else PROGRAM), *model_flags(stub)]

    with Terminal(command, prices.parent, os.environ, 80, 24) as terminal:
        terminal.play(("", READY), (asking, "root-cause"), ("\t", "with"), ("\r", receipt))
        terminal.wait_for(asked)
        terminal.pump(PAUSE)
        terminal.send("\r")
        terminal.play(("", "1 file changed, +1 -1"), ("/diff\r", "Esc close"), ("\x1b", "Type a message"))
        terminal.play((f"{own_command}\r", "│ OK"))
        fixed = prices.read_text()
        terminal.play(("/undo\r", "restore"), ("\r", "back in the composer"))
        assert prices.read_text() == buggy != fixed
        terminal.play(("\x15", "Type a message"), ("/redo\r", "Esc"), ("\r", "Fixed."))
        assert prices.read_text() == fixed
        terminal.send("/quit\r")
        assert terminal.wait_for_exit() == 0
    assert [name for name, _ in skills_in(stub.requests[0])] == ["root-cause"]
    assert "FAILED" in text_in(stub.requests[1])

    with Terminal([*command, "--continue"], prices.parent, os.environ, 80, 24) as terminal:
        terminal.wait_for("Fixed.")
