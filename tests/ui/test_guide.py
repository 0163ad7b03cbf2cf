"""docs/guide.md, followed key by key in a terminal. `EVENER_PROGRAM` names an installed program to try instead."""

import os
import re
import subprocess
from pathlib import Path

from tests.support.agent import calls, skills_in
from tests.support.files import needs, write
from tests.support.model_server import Reply
from tests.support.program import PROGRAM
from tests.support.terminal import Terminal
from tests.support.tui import READY, model_flags

GUIDE = (Path(__file__).parents[2] / "docs/guide.md").read_text()
INSTALLED = os.environ.get("EVENER_PROGRAM")
TEST = calls("shell", command="python3 -m unittest")
FIX = calls(
    "edit_file", file_path="prices.py", old_string="- discount_percent", new_string="* (1 - discount_percent / 100)"
)

HINTS = calls("edit_file", file_path="prices.py", old_string="(prices,", new_string="(prices: list,")
CHECKS = (
    '[[check]]\nquote = "Add a line to CHANGES.md after each change."\ndid = "Edit(CHANGES.md)"\nafter = "CodeEdit"'
)


def shows(terminal, screen):
    """The guide leaves out the margin, and the ends of rows that vary."""
    terminal.wait_until(lambda: all(row in terminal.text for row in screen.splitlines()), what=screen)


def test_the_guide_leads_through_a_fix_a_checked_skill_and_undo(tmp_path, stub):
    needs("bwrap")
    _, making = re.findall(r"```sh\n(.*?)```", GUIDE, re.S)
    asking, turn, question, using, verdict = re.findall(r"```text\n(.*?)\n```", GUIDE, re.S)
    skill_path, skill = re.search(r"`(\S+)`:\n\n```markdown\n(.*?)```", GUIDE, re.S).groups()
    subprocess.run(["bash", "-e", "-c", making], cwd=tmp_path, check=True)
    prices = tmp_path / "practice/prices.py"
    fixed = Reply("The discount was subtracted as an amount. Fixed.")
    commit = calls("shell", command=question.splitlines()[0].removeprefix("? Run  "))
    replies = iter([TEST, FIX, TEST, fixed, Reply(CHECKS), HINTS, TEST, Reply("Hinted."), commit])
    stub.script = lambda _: next(replies)
    command = [*([INSTALLED] if INSTALLED else PROGRAM), *model_flags(stub)]

    with Terminal(command, prices.parent, os.environ, 80, 24) as terminal:
        terminal.play(("", READY), (asking, "makes a chip"), ("\t", "with /root-cause"), ("\r", "1 file changed"))
        shows(terminal, turn)
        without_hints = prices.read_text()
        write(prices.parent / skill_path, skill)
        terminal.play(("/reload\r", "Reloaded"), ("/skills\r", "Search:"), ("noted", "Search: noted"))
        terminal.play(("\x12", "Enter save"), ("\r", "Search:"), ("\x1b", "Type a message"))
        terminal.play((f"{using}\r", "Hinted."))
        shows(terminal, verdict)
        with_hints = prices.read_text()
        terminal.play(("/undo\r", "restore"), ("\r", "back in the composer"))
        assert prices.read_text() == without_hints != with_hints
        terminal.play(("\x15", "Type a message"), ("/redo\r", "Enter redo"), ("\r", "Hinted."))
        assert prices.read_text() == with_hints
        terminal.send("Commit it\r")
        shows(terminal, question)
        terminal.send("/quit\r")
        assert terminal.wait_for_exit() == 0
    assert [name for name, _ in skills_in(stub.requests[0])] == ["root-cause"]

    with Terminal([*command, "--continue"], prices.parent, os.environ, 80, 24) as terminal:
        terminal.wait_for("Hinted.")
