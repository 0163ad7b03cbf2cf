"""Answering the model's questions from the keyboard."""

import pytest

from evener_tui.client.draft import Draft
from tests.support.agent import calls, texts_in
from tests.support.model_server import Reply
from tests.support.tui import opened

pytestmark = pytest.mark.anyio

QUESTIONS = [
    {"question": "Which store?", "options": ["SQLite", {"label": "Postgres", "description": "Needs a server."}]},
    {"question": "Which systems?", "options": ["Linux", "macOS", "BSD"], "multiple": True},
    {"question": "Its name?"},
]


def ask(stub, *questions):
    left = iter([calls("ask_user", questions=questions)])
    stub.script = lambda _: next(left, Reply("all done"))


async def told(tui, stub):
    await tui.shows("all done")
    return texts_in(stub.requests[-1])[-1]


async def test_questions_are_answered_in_turn_and_closing_loses_no_answer(project, stub):
    ask(stub, *QUESTIONS)
    async with opened(project, stub=stub) as tui:
        await tui.type("go\n")
        await tui.shows("? The model asks 3 questions Which store? 1. SQLite 2. Postgres · Needs a server.")
        await tui.press("ctrl+x", "enter", "enter")
        await tui.shows("(1 of 3)")
        await tui.press("down", "enter", "shift+tab", "up", "enter", "escape", "ctrl+x")
        await tui.shows("(2 of 3)")
        await tui.press("down", "space", "down", "down", "space")
        await tui.shows("[x] BSD")
        await tui.type("and Plan 9\n2 cents\n")
        assert (await told(tui, stub)).split("\n\n") == [
            "Q: Which store?\nA: Postgres",
            "Q: Which systems?\nA: Linux\nA: BSD\nA: and Plan 9",
            "Q: Its name?\nA: 2 cents",
        ]


async def test_numbers_choose_options_unless_they_begin_other_words(project, stub):
    ask(stub, *QUESTIONS[:2], QUESTIONS[0], QUESTIONS[1])
    async with opened(project, stub=stub) as tui:
        await tui.type("go\n")
        await tui.shows("? The model asks")
        await tui.press("ctrl+x")
        await tui.type("2\n13\n2 of each\n12 more\n")
        answers = [each.partition("\n")[2] for each in (await told(tui, stub)).split("\n\n")]
        assert answers == ["A: Postgres", "A: Linux\nA: BSD", "A: 2 of each", "A: 12 more"]


@pytest.mark.parametrize("was_seen", [True, False])
async def test_a_number_in_the_composer_answers_only_a_question_that_was_in_sight(project, stub, was_seen):
    ask(stub, QUESTIONS[0])
    async with opened(project, stub=stub) as tui:
        await tui.type("go\n")
        await tui.shows("1-2 then Enter answers")
        tui.wait(1 if was_seen else 0)
        await tui.type("2\n")
        if not was_seen:
            await tui.shows("❯ 2. Postgres")
            assert len(stub.requests) == 1
            await tui.press("enter")
        assert (await told(tui, stub), tui.draft) == ("Q: Which store?\nA: Postgres", Draft())


async def test_typing_answers_nothing_until_it_is_sent_as_the_answer(project, stub):
    ask(stub, QUESTIONS[0])
    async with opened(project, stub=stub) as tui:
        await tui.type("go\n")
        await tui.shows("? The model asks")
        await tui.type("\n\n1 file")
        assert (tui.draft, len(stub.requests)) == (Draft("1 file"), 1)
        await tui.press("ctrl+s")
        assert await told(tui, stub) == "The user wrote: 1 file"


async def test_words_left_in_the_dialog_return_and_declining_is_told(project, stub):
    ask(stub, QUESTIONS[2])
    async with opened(project, stub=stub) as tui:
        await tui.type("go\n")
        await tui.shows("? The model asks")
        await tui.press("ctrl+x", *"hm", "escape")
        await tui.until(lambda: tui.draft == Draft("hm"))
        await tui.press("ctrl+x", "down", "enter")
        assert await told(tui, stub) == "Q: Its name?\nThe user declined to answer."


@pytest.mark.parametrize("size", [(80, 24), (30, 10)])
async def test_long_and_odd_text_stays_text_and_every_option_can_be_reached(project, stub, size):
    options = [f"n{at} \x1b[2J" + "word " * 30 for at in range(20)]
    ask(stub, {"question": "[bold]Which?\x1b]0;x\x07\n" * 40, "options": options})
    async with opened(project, stub=stub, size=size) as tui:
        await tui.type("go\n")
        await tui.shows("? The model asks")
        assert "\x1b" not in tui.text
        await tui.press("ctrl+x")
        for at in range(20):
            await tui.press("down")
            row = f"❯ {at + 1}. n{at} " if at < 9 else f"❯    n{at} "
            assert (row in tui.text, "[bold]Which?" in tui.text, "\x1b" in tui.text) == (True, True, False)
        await tui.press("enter")
        await tui.until(lambda: len(stub.requests) == 2)
    assert texts_in(stub.requests[1])[-1].endswith(f"A: {options[19]}")
