"""The model's questions to the user."""

import pytest

from evener_tui.protocol import methods as wire
from evener_tui.protocol.reports import ApprovalAnswer, AskAnswer, Option, Query, Response
from tests.session.scenes import endings, results
from tests.support.agent import calls, running, texts_in, tools_in

pytestmark = pytest.mark.anyio

TWO = calls(
    "ask_user", questions=[{"question": "Which?", "options": ["a", "b"], "multiple": True}, {"question": "Why?"}]
)


@pytest.mark.parametrize("mode", ["ask", "plan"])
async def test_questions_need_no_approval_and_are_asked_again_after_a_crash(project, mode):
    async with running(project, permissions=mode) as agent:
        agent.replies(TWO)
        await agent.send("go")
        await agent.restart()
        assert agent.status.question.queries == (Query("Which?", (Option("a"), Option("b")), True), Query("Why?"))
        events = await agent.answer(AskAnswer((Response(("a", "b")), Response(text="Speed."))))
    assert endings(events) == ["completed"]
    assert texts_in(agent.request)[-1] == "Q: Which?\nA: a\nA: b\n\nQ: Why?\nA: Speed."
    assert "$ref" not in str(tools_in(agent.request))


@pytest.mark.parametrize(
    ("answer", "told"),
    [
        (AskAnswer(), "Q: Which?\nThe user declined to answer.\n\nQ: Why?\nThe user declined to answer."),
        (AskAnswer((Response(("a",)),)), "Q: Which?\nA: a\n\nQ: Why?\nThe user declined to answer."),
        (AskAnswer(message="Neither."), "The user wrote: Neither."),
        (AskAnswer((Response(text="x"),) * 3), "Q: Which?\nA: x\n\nQ: Why?\nA: x"),
    ],
)
async def test_the_model_is_told_what_was_not_answered(project, answer, told):
    async with running(project) as agent:
        agent.replies(TWO)
        await agent.send("go")
        assert results(await agent.answer(answer)) == [told]


async def test_a_delegate_is_named_and_claude_codes_shape_is_taken(project):
    asked = {"question": "Which?", "header": "H", "options": [{"label": "a", "description": "A."}], "multiSelect": True}
    async with running(project) as agent:
        agent.replies(calls("delegate", task="look"))
        agent.replies(calls("ask_user", questions=[asked]), to="delegate")
        await agent.send("go")
        question = agent.status.question
        assert ("general" in question.asker, question.queries) == (True, (Query("Which?", (Option("a", "A."),), True),))
        await agent.answer(AskAnswer((Response(("a",)),)))
    assert texts_in(agent.requests("delegate")[-1])[-1] == "Q: Which?\nA: a"


@pytest.mark.parametrize("questions", [[], [{"question": " "}], [{"question": "Q", "options": [""]}], "Which?"])
async def test_what_cannot_be_shown_is_not_asked(project, questions):
    async with running(project) as agent:
        agent.replies(calls("ask_user", questions=questions))
        (result,) = results(await agent.send("go"))
    assert result.startswith("Invalid arguments")


async def test_an_answer_of_another_kind_is_refused(project):
    async with running(project) as agent:
        agent.replies(TWO)
        await agent.send("go")
        with pytest.raises(wire.WireError, match="Upgrade"):
            await agent.answer(ApprovalAnswer("once"))
        assert len(agent.status.question.queries) == 2
