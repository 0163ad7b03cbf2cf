"""Carrying in the real program, through a real sshd on loopback."""

import re
import threading

import pytest

from evener_tui import api
from tests.acp.editor import editing_by_program
from tests.support.agent import MODEL, calls, purpose_of, skills_in
from tests.support.files import write, write_skill
from tests.support.model_server import Reply
from tests.support.tui import in_terminal
from tests.ui.test_over_ssh import sshd  # noqa: F401

BODY = "Run scripts/run.sh.\n" * 300


def test_a_laptop_only_skill_is_a_chip_is_used_and_reloads_with_the_link_down(sshd, project, config, stub):  # noqa: F811
    skill = write_skill(config / "skills", "only-mine", BODY).parent
    write(skill / "scripts/run.sh", "#!/bin/sh\necho ran $((40 + 2))\n").chmod(0o755)
    write(skill / "reference.md", "the reference")
    link_is_down, turns = threading.Event(), []

    def script(request):
        if purpose_of(request) != "turn":
            return Reply("What happened so far.")
        turns.append(request)
        folder = re.search(r"/[^\s\"]*/skills/only-mine", str(turns[0]["messages"][1:]))[0]
        if len(turns) == 1:
            return calls("shell", command=f"{folder}/scripts/run.sh; cat {folder}/reference.md")
        if len(turns) == 3:
            assert link_is_down.wait(20)
            return calls("compact_context", note_to_self="go on", reload_skills=["only-mine"])
        return Reply("first answer" if len(turns) == 2 else "second answer")

    stub.script = script
    with in_terminal(project, "--host", "box", "--permissions", "allow-all", stub=stub) as terminal:
        terminal.wait_for("/carry brings your own to box: 1 skill.")
        terminal.play(("/carry\r", "3 files"))
        assert list(sshd.home.rglob("carried-*")) == []
        terminal.play(("y", "now go with you"), ("use /only-m", "About only-mine"))
        assert "skill    from " in terminal.text
        terminal.play(("\r\r", "first answer"))
        assert re.search(r"only-mine delivered whole .* selected · from \w", terminal.text)
        terminal.send("compact now\r")
        terminal.wait_until(lambda: len(turns) == 3)
        sshd.go_down()
        terminal.wait_for("reconnecting")
        link_is_down.set()
        terminal.wait_until(lambda: len(turns) == 4)
        write_skill(config / "skills", "only-mine", "Edited while down.\n")
        terminal.play(("/only-mine again\r", "sending"))
        sshd.down = False
        terminal.send("\r")
        terminal.wait_until(lambda: len(turns) == 5)
    assert "ran 42\nthe reference" in turns[1]["messages"][-1]["content"]
    assert skills_in(turns[0]) == skills_in(turns[3]) == [("only-mine", BODY)]
    assert "[Reloaded." in str(turns[3])
    assert skills_in(turns[4])[-1] == ("only-mine", "Edited while down.\n")


def test_a_script_carries_only_when_it_says_so(sshd, config, stub):  # noqa: F811
    write_skill(config / "skills", "only-mine", BODY)
    arguments = {"host": "box", "model": MODEL, "base_url": stub.url, "skills": ["only-mine"]}
    with pytest.raises(api.RunError):
        api.run("go", **arguments)
    assert list(sshd.home.rglob("carried-*")) == []
    api.run("go", carry=True, **arguments)
    assert skills_in(stub.requests[0]) == [("only-mine", BODY)]


@pytest.mark.anyio
async def test_an_editor_gets_the_current_bytes(sshd, project, config, stub):  # noqa: F811
    async with editing_by_program(project, stub, "--host", "box", "--dir", "~", "--carry") as editor:
        await editor.new()
        write_skill(config / "skills", "only-mine", BODY)
        await editor.prompt("/only-mine go")
    assert skills_in(stub.requests[0]) == [("only-mine", BODY)]
