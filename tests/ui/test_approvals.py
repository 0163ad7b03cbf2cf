"""Only a key that was meant for an approval answers it."""

import threading
from contextlib import asynccontextmanager

import pytest

from evener_tui.client.draft import Draft
from evener_tui.protocol import methods as wire
from evener_tui.protocol.reports import ApprovalAnswer
from evener_tui.ui import questions
from tests.support.agent import text_in
from tests.support.model_server import Reply
from tests.support.tui import opened

pytestmark = pytest.mark.anyio


@pytest.fixture
def asked(project, stub, noticed):
    @asynccontextmanager
    async def asked(*keys, command="touch ran"):
        """An approval that came up after `keys`."""
        release = threading.Event()
        replies = iter([Reply("working", calls=(("shell", {"command": command}),), hold=release)])
        stub.script = lambda _: next(replies, Reply())
        async with opened(project, stub=stub) as tui:
            await tui.type("go\n")
            await tui.shows("working")
            await tui.press(*keys)
            release.set()
            await tui.shows("Allow once")
            yield tui

    return asked


async def test_none_comes_in_the_middle_of_typing(project, stub, monkeypatch):
    monkeypatch.setattr(questions, "_PAUSE_SECONDS", 600)
    stub.script = lambda _: Reply(calls=(("shell", {"command": "touch ran"}),))
    async with opened(project, stub=stub) as tui:
        await tui.type("go\nwh")
        await tui.shows("waiting for you")
        await tui.type("y a")
        assert (tui.draft, "Allow once" in tui.text) == (Draft("why a"), False)


async def test_a_sentence_goes_to_the_composer_and_the_question_comes_back(project, asked):
    async with asked() as tui:
        for sentence in ("and then", "yes", "not that", "aaron", "yy", "/compact"):
            await tui.type(sentence)
            assert tui.draft == Draft(sentence)
            await tui.press("ctrl+u")
            await tui.shows("Allow once")
        await tui.press("escape")
        await tui.idle()
    assert not (project / "ran").exists()


@pytest.mark.parametrize(("keys", "runs"), [(("y", "enter"), True), (("y", "ctrl+c"), False), (("a", "escape"), False)])
async def test_a_letter_is_confirmed_by_enter_and_taken_back_by_escape(project, asked, keys, runs):
    async with asked() as tui:
        await tui.press(*keys)
        await tui.idle()
    assert (project / "ran").exists() == runs


async def test_a_letter_that_is_rubbed_out_answers_nothing(project, asked):
    async with asked() as tui:
        await tui.press("a", "backspace")
        await tui.shows("Allow once")
        await tui.press("escape")
        await tui.idle()
    assert not (project / "ran").exists()


@pytest.mark.parametrize(
    ("before", "after", "shown"),
    [
        ("use ", ("a", "enter", "enter"), "queued use a"),
        (("f2",), (*"detail", "enter"), "Detail level"),
        (("ctrl+o",), ("up", "enter"), "Allow once"),
        ((), ("up", "up", "enter"), "press Enter again"),
    ],
)
async def test_keys_that_were_meant_for_what_it_has_just_covered_go_there(
    project, asked, noticed, before, after, shown
):
    async with asked(*before) as tui:
        noticed(False)
        await tui.press(*after)
        await tui.shows(shown)
        assert tui.app.current.conversation.status.question
    assert not (project / "ran").exists()


async def test_the_enter_after_a_letter_does_not_send_the_draft(project, stub, asked, noticed):
    async with asked(*"half") as tui:
        await tui.press("y")
        await tui.idle()
        noticed(False)
        await tui.press("enter")
        assert tui.draft == Draft("half")
        await tui.press("enter")
        await tui.until(lambda: "half" in text_in(stub.requests[-1]).split("\n"))
    assert (project / "ran").exists()


async def test_a_draft_is_as_safe_from_the_second_question_as_from_the_first(project, stub, asked, noticed):
    async with asked(*"option ") as tui:
        stub.script = lambda _: Reply(calls=(("shell", {"command": "touch second"}),))
        await tui.press("y")
        await tui.shows("│ touch second")
        noticed(False)
        await tui.press("a", "enter")
        await tui.shows("that key was no answer")
        assert tui.draft == Draft("option a")
    assert not (project / "second").exists()


async def test_over_a_draft_enter_answers_only_once_a_choice_is_highlighted(project, asked):
    async with asked(*"do not") as tui:
        await tui.press("enter")
        await tui.shows("Nothing is chosen")
        assert (tui.draft, bool(tui.app.current.conversation.status.question)) == (Draft("do not"), True)
        await tui.press("down", "enter")
        await tui.shows("allowed once")


async def test_a_letter_clears_the_advice_to_press_one(asked):
    async with asked(*"draft") as tui:
        await tui.press("enter")
        await tui.shows("Nothing is chosen")
        await tui.press("y")
        await tui.shows("allowed once")
        assert "Nothing is chosen" not in tui.text


async def test_a_half_typed_reason_is_kept_when_another_answer_wins(asked):
    async with asked() as tui:
        await tui.press("n")
        await tui.shows("Tell the model:")
        await tui.type("too risky")
        conversation = tui.app.current.conversation
        reply = wire.Reply(conversation.ref, conversation.status.question.id, ApprovalAnswer("deny"))
        await conversation.call(wire.THREAD_ANSWER, reply)
        await tui.until(lambda: tui.draft == Draft("too risky"))


async def test_it_hides_nothing_of_its_command(asked):
    async with asked(command="echo hi \x1b[;mkdir made") as tui:
        await tui.shows("│ echo hi ␛[;mkdir made")
