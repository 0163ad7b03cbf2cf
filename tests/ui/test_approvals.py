"""Only a key that was meant for an approval answers it."""

import base64
import threading
from contextlib import asynccontextmanager

import pytest

from evener_tui.client.draft import Draft
from evener_tui.protocol import methods as wire
from evener_tui.protocol.reports import ApprovalAnswer
from tests.support.agent import calls, skills_in, text_in
from tests.support.files import needs, write_skill
from tests.support.model_server import Reply
from tests.support.tui import opened

pytestmark = pytest.mark.anyio
PNG = b"\x89PNG\r\n\x1a\n" + bytes(30)


@pytest.fixture
def asked(project, stub):
    @asynccontextmanager
    async def asked(*keys, command="touch ran", call=None, then=(), size=(80, 24)):
        """An approval that came up after `keys`. No time has passed since."""
        release = threading.Event()
        replies = iter([Reply("working", calls=(call or ("shell", {"command": command}),), hold=release), *then])
        stub.script = lambda _: next(replies, Reply("understood"))
        async with opened(project, stub=stub, size=size) as tui:
            await tui.type("go\n")
            await tui.shows("working")
            await tui.press(*keys)
            release.set()
            await tui.until(lambda: "\n ? " in f"\n{tui.text}")
            yield tui

    return asked


async def is_open(tui):
    """Whether the session still waits, once it has all that was sent."""
    await tui.app.lifetime.settled()
    conversation = tui.app.current.conversation
    page = await conversation.call(wire.THREAD_READ, wire.Read(conversation.ref))
    return page.thread.evener.status.question is not None


async def test_a_sentence_typed_slowly_is_queued_and_answers_nothing(project, asked):
    async with asked() as tui:
        tui.wait(5)
        for letter in "also fix\n":
            tui.wait(0.35)
            await tui.type(letter)
        await tui.shows("queued also fix")
        assert await is_open(tui)
    assert not (project / "ran").exists()


async def test_editing_keys_still_go_to_the_draft(asked):
    async with asked(*"fix teh") as tui:
        tui.wait(5)
        await tui.press("backspace", "backspace")
        await tui.type("he bug\n")
        await tui.shows("queued fix the bug")
        assert await is_open(tui)


async def test_a_double_enter_answers_only_the_first_of_two(project, asked):
    async with asked(then=[calls("shell", command="touch second")]) as tui:
        tui.wait(1)
        await tui.press("enter")
        await tui.shows("? Run touch second")
        tui.wait(0.3)
        await tui.press("enter")
        await tui.shows("Not answered")
        assert await is_open(tui)
    assert [(project / name).exists() for name in ("ran", "second")] == [True, False]


async def test_enter_needs_a_pause_after_the_question_and_after_any_input(project, asked):
    async with asked() as tui:
        for before in (tui.press(), tui.press("left"), tui.paste(""), tui.press("space")):
            await before
            tui.wait(0.79)
            await tui.press("enter")
        tui.wait(5)
        await tui.press("enter", "backspace")  # a space is a draft too
        assert await is_open(tui)
        tui.wait(0.81)
        await tui.press("enter")
        await tui.shows("understood")
    assert (project / "ran").exists()


async def test_it_takes_no_key_from_a_dialog_that_was_open(asked):
    async with asked("f2") as tui:
        await tui.shows("A question is waiting")
        tui.wait(5)
        await tui.type("detail\n")
        await tui.shows("Detail level")
        await tui.press("escape", "enter")
        assert await is_open(tui)


@pytest.mark.parametrize("size", [(80, 24), (40, 10)])
async def test_enter_opens_what_is_not_wholly_in_sight_and_a_second_answers_nothing(project, asked, size):
    async with asked(command="true\n" * 30 + "touch ran", size=size) as tui:
        await tui.shows("Enter shows all of it")
        for _ in range(2):
            tui.wait(1)
            await tui.press("enter")
        await tui.press("end")
        await tui.shows("│ touch ran")
        await tui.press("escape")
        await tui.shows("Enter shows all of it")
        assert await is_open(tui)
        await tui.press("ctrl+x", "y")
        await tui.idle()
    assert (project / "ran").exists()


async def test_the_dialog_allows_for_the_session_and_leaves_the_draft_alone(project, asked):
    async with asked(*"mine", command="echo x >> ran", then=[calls("shell", command="echo x >> ran")]) as tui:
        await tui.press("ctrl+x", "a")
        await tui.shows("understood")
        assert tui.draft == Draft("mine")
    assert (project / "ran").read_text() == "x\nx\n"


async def test_escape_stops_the_turn_and_keeps_the_draft(project, stub, asked):
    async with asked(*"mine") as tui:
        await tui.press("escape")
        await tui.shows("Interrupted.")
        assert (tui.draft, "? Run" in tui.text, len(stub.requests)) == (Draft("mine"), False, 1)
    assert not (project / "ran").exists()


async def test_ctrl_s_denies_with_the_draft_as_the_reason(project, stub, asked):
    async with asked(*"use make") as tui:
        await tui.press("ctrl+s")
        await tui.shows("understood")
        assert not tui.draft
    last = stub.requests[-1]["messages"][-1]
    assert (last["role"], "use make" in last["content"], (project / "ran").exists()) == ("tool", True, False)


async def test_the_chips_images_and_pastes_of_a_reason_arrive_whole(project, stub, asked):
    write_skill(project / "skills", "tidy", "Be tidy.\n")
    (project / "p.png").write_bytes(PNG)
    pasted = "".join(f"line {n}\n" for n in range(500))
    async with asked() as tui:
        await tui.type("no, /tidy\tand @p.png ")
        await tui.paste(pasted)
        await tui.press("ctrl+s")
        await tui.shows("understood")
    request = stub.requests[1]
    assert skills_in(request) == [("tidy", "Be tidy.\n")]
    assert base64.b64encode(PNG).decode() in str(request)
    assert pasted in text_in(request)
    assert not (project / "ran").exists()


async def test_a_half_typed_reason_returns_to_the_composer_however_the_dialog_ends(asked):
    async with asked() as tui:
        await tui.press("ctrl+x", "n", *"risky", "escape", "escape")
        assert tui.draft == Draft("risky")
        await tui.press("ctrl+x", "n", *"slow")
        conversation = tui.app.current.conversation
        reply = wire.Reply(conversation.ref, conversation.status.question.id, ApprovalAnswer("deny"))
        await conversation.call(wire.THREAD_ANSWER, reply)
        await tui.until(lambda: tui.draft == Draft("risky\nslow"))


@pytest.mark.parametrize(
    ("call", "shown"),
    [
        (("shell", {"command": "echo ok \u200b# ; touch x"}), ["echo ok ‹U+200B›# ; touch x"]),
        (("shell", {"command": "echo ok \\\r\ntouch x"}), ["│ echo ok \\␍", "│ touch x"]),
        (("shell", {"command": "echo ok \\ \ntouch x"}), ["│ echo ok \\␣", "│ touch x"]),
        (("shell", {"command": "echo hi \x1b[;mkdir made"}), ["echo hi ␛[;mkdir made"]),
        (("write_file", {"file_path": "a\u200d.py", "content": "x\xa0= 1\r\n"}), ["a‹U+200D›.py", "x‹U+00A0›= 1␍"]),
    ],
)
async def test_what_is_shown_is_what_runs(asked, call, shown):
    async with asked(call=call) as tui:
        assert [each for each in shown if each not in tui.text.partition("\n ? ")[2]] == []
        await tui.press("ctrl+x")
        assert [each for each in shown if each not in tui.text.partition("Approval")[2]] == []


@pytest.mark.parametrize("line", ["echo line {}", "touch file{}", "pytest tests/test_{}.py"])
async def test_the_dialog_has_four_choices_at_most_and_is_mostly_the_command(asked, line):
    async with asked(command="\n".join(map(line.format, range(100)))) as tui:
        await tui.press("ctrl+x")
        await tui.shows("Allow once")
        rows = tui.text.partition("Approval")[2].partition("└")[0].splitlines()[1:-1]
        assert sum("Allow " in row or "Deny" in row for row in rows) <= 4
        assert sum(line[:5] in row and "Bash(" not in row for row in rows) > len(rows) / 2, tui.text


async def test_for_the_session_covers_the_rule_that_is_shown(asked):
    async with asked(command="make test", then=[calls("shell", command="make test -s")]) as tui:
        await tui.press("ctrl+x")
        await tui.shows("Rule: Bash(make test *)")
        await tui.press("a")
        await tui.shows("understood")


async def test_escape_ends_a_jobs_question_between_turns(project, stub):
    needs("bwrap")
    command = f"until [ -e go ]; do sleep 0.01; done; {needs('curl')} -s a.test"
    replies = iter([calls("shell", command=f"echo started; {command}", background=True)])
    stub.script = lambda _: next(replies, Reply("understood"))
    async with opened(project, "--permissions", "auto", stub=stub) as tui:
        await tui.type("go\n")
        await tui.shows("understood")
        await tui.idle()
        (project / "go").touch()
        await tui.shows("? Connect to a.test")
        await tui.press("escape")
        await tui.until(lambda: "Connect to" not in tui.text)
