"""`ask_user`: the model's questions to the user, and what it is told of the answers."""

from __future__ import annotations

from itertools import zip_longest
from typing import Annotated
from uuid import uuid4

from msgspec import Meta, Struct, field
from msgspec.structs import replace

from evener_tui.config.secrets import hide
from evener_tui.protocol.reports import AskAnswer, AskQuestion, Option, Query, Response
from evener_tui.protocol.results import Result
from evener_tui.session.turn.session_tool import SessionCall, session_tool
from evener_tui.text import one_line
from evener_tui.tools.tool import Arguments

_NOBODY = "Nobody is there to answer in this run. Decide for yourself, and say what you assumed."
_DECLINED = "The user declined to answer."
_Words = Annotated[str, Meta(pattern=r"\S", max_length=4000)]


class _Described(Struct):
    label: _Words
    description: Annotated[str, Meta(max_length=4000)] | None = None


class _Asked(Struct):
    """It also takes the shape of Claude Code's AskUserQuestion, which skills spell out."""

    question: _Words
    options: Annotated[list[_Words | _Described], Meta(max_length=20)] | None = None
    multiple: bool | None = None
    multi_select: bool | None = field(default=None, name="multiSelect")


class AskUser(Arguments):
    questions: Annotated[list[_Asked], Meta(min_length=1, max_length=10)]


def _query(asked: _Asked) -> Query:
    described = (_Described(each) if isinstance(each, str) else each for each in asked.options or ())
    options = dict.fromkeys(Option(hide(each.label), hide(each.description or "")) for each in described)
    return Query(hide(asked.question), tuple(options), bool(asked.multiple or asked.multi_select))


def _said(response: Response | None) -> list[str]:
    return [each for each in (*response.chosen, response.text) if each] if response else []


def _result(queries: tuple[Query, ...], answer: AskAnswer) -> Result:
    if answer.unattended:
        return Result(_NOBODY, brief="nobody is there")
    said = [_said(each) for each in answer.responses[: len(queries)]]
    blocks = [
        "\n".join([f"Q: {query.text}", *([f"A: {each}" for each in words] if words else [_DECLINED])])
        for query, words in zip_longest(queries, said)
        if words or not answer.message
    ]
    if answer.message:
        blocks.append(f"The user wrote: {answer.message}")
    brief = "; ".join(filter(None, [*map(", ".join, said), answer.message]))
    return Result("\n\n".join(blocks), brief=one_line(hide(brief), 120) or "declined", verbatim=True)


async def _ask_user(arguments: AskUser, call: SessionCall) -> Result:
    runtime = call.runtime
    queries = tuple(_query(each) for each in arguments.questions)
    answer = await runtime.questions.ask(AskQuestion(uuid4().hex, queries, *runtime.asker))
    assert isinstance(answer, AskAnswer)
    return _result(queries, answer)


_QUESTION = {
    "type": "object",
    "properties": {
        "question": {"type": "string"},
        "options": {"type": "array", "items": {"type": "string"}},
        "multiple": {"type": "boolean"},
    },
    "required": ["question"],
}
ASK_USER = replace(
    session_tool(
        "ask_user", "Ask the user what only they can decide. They can always answer in free text.", AskUser, _ask_user
    ),
    schema={
        "type": "object",
        "properties": {"questions": {"type": "array", "items": _QUESTION}},
        "required": ["questions"],
    },
)
