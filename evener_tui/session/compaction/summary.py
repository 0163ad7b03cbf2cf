"""What a compaction asks of the model: its note, and the summary.

The question goes at the end of the conversation, which the provider has in its cache. Where that does not fit, it is
asked about a shortened record.
"""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Literal

from msgspec.structs import replace

from evener_tui.protocol import events as ev
from evener_tui.protocol.document import without_markers
from evener_tui.protocol.messages import AssistantMessage, Message, ModelReply, Request, UserMessage
from evener_tui.providers.excerpts import excerpts
from evener_tui.providers.provider import ContextOverflow
from evener_tui.providers.tokens import estimate
from evener_tui.session.compaction.cut import cut
from evener_tui.session.compaction.reload_selection import CLOSING, OPENING
from evener_tui.session.runtime import Runtime
from evener_tui.session.store.context import ContextItem
from evener_tui.session.turn.asking import ask
from evener_tui.text import one_line

_Purpose = Literal["note", "summary"]

_SUMMARY_SHARE = 0.15
_WORTH_KEEPING_WHOLE = 300  # tokens
_SPEAKERS = {
    "request": "User",
    "command": "User",
    "reply": "Assistant",
    "result": "Tool result",
    "summary": "Earlier",
}

SUMMARY_OPENING, _SUMMARY_CLOSING = "<conversation-summary>", "</conversation-summary>"

_SYSTEM = "You are a coding agent whose context is being compacted. The conversation so far follows, as a record."
_LEAD = "[Your context is being compacted. This is not from the user. Call no tool, and answer only this.]"
_PAUSE = "I will go on in a moment."

_SUMMARISE = """\
Summarise the conversation above, for yourself to continue from with nothing else. Use these headings:
Goals: what the user asked for, with their constraints in their own words.
Decisions: what was settled or ruled out, and why.
Files: each path read or changed, and what matters about it.
Next steps: what is done, what is failing, and what remains.
Keep exact names, commands and error messages. Do not restate any skill, attached file or standing instruction: \
those are handled separately. The summary has at most {words} words."""

_ELICIT = """\
That conversation is about to be replaced by a summary. Write a short note to yourself with whatever must \
survive word for word.

The text of these loaded skills will be dropped unless you select them:
{inventory}

End the note with exactly one block that lists the skills you still need, most important first. An empty list \
reloads none. This one keeps them all:
{example}"""

_THEN = f"After that, write the summary between {SUMMARY_OPENING} and {_SUMMARY_CLOSING}."


async def elicit_note(runtime: Runtime, room: float) -> tuple[str, str]:
    """The note with its selection, and a summary for `room` tokens if the same answer had a whole one."""
    state = runtime.state
    skills = state.preloads | {name: record.skill for name, record in state.loaded.items()}
    question = _ELICIT.format(
        inventory="\n".join(f"- {name}: {one_line(skill.description, 200)}" for name, skill in skills.items()),
        example=OPENING + json.dumps({"reload_skills": list(skills)}, ensure_ascii=False) + CLOSING,
    )
    both = f"{question}\n\n{_THEN}\n{_summary_question(runtime, room)}"
    reply = await _ask_in_conversation(runtime, "note", both)
    reply = reply or await _ask_of_record(runtime, "note", state.context.sent, question)
    if reply is None or reply.stop == "refusal":
        return "", ""
    before, _, rest = without_markers(reply.message.text).partition(SUMMARY_OPENING)
    summary, _, after = rest.partition(_SUMMARY_CLOSING)
    note = before + after
    return note if note.strip() else "", summary.strip() if reply.stop == "end" else ""


async def summarise(
    runtime: Runtime, request: ev.CompactionRequested, head: Sequence[ContextItem], room: float
) -> tuple[str, bool]:
    """A summary of at most `room` tokens, and whether it had to be made of excerpts."""
    summary, limit = request.summary, _limit(runtime, room)
    if not summary:
        question = f"{_summary_question(runtime, room)} Write only the summary."
        if request.instructions:
            question += f"\nAlso: {request.instructions}"
        reply = await _ask_in_conversation(runtime, "summary", question)
        reply = reply or await _ask_of_record(runtime, "summary", _answered(runtime), question)
        if reply and reply.stop == "end":  # one that is cut has lost its end: the latest work, and what remains
            summary = without_markers(reply.message.text)
    if not summary.strip():
        paragraphs = list(_paragraphs(head))
        half = max(_WORTH_KEEPING_WHOLE, sum(map(estimate, paragraphs)) // 2)
        return _within(paragraphs, min(limit, half)), True
    return (summary, False) if estimate(summary) <= limit else (_within(summary.split("\n\n"), limit), True)


def _limit(runtime: Runtime, room: float) -> int:
    return int(min(_SUMMARY_SHARE * runtime.config.budget.usable, room))


def _summary_question(runtime: Runtime, room: float) -> str:
    return _SUMMARISE.format(words=max(50, min(1500, _limit(runtime, room) // 3)))


def _answered(runtime: Runtime) -> list[ContextItem]:
    """Every step that the model has seen. What follows is kept whole by any cut, and is in no cache yet."""
    return cut(runtime.state, runtime.config.budget, 0).head


async def _ask_in_conversation(runtime: Runtime, purpose: _Purpose, question: str) -> ModelReply | None:
    """Nothing if that does not fit, or if the model calls a tool instead.

    The tools and options stay as they were, since forbidding calls would cost the cache too.
    """
    budget, usual = runtime.config.budget, runtime.config.next_request()
    messages = [entry.message for entry in _answered(runtime)]
    size = budget.used() - budget.measure(usual.messages[len(messages) :])
    added: list[Message] = [UserMessage(f"{_LEAD}\n{question}")]
    if messages and not isinstance(messages[-1], AssistantMessage):  # or the question would join, and change, that turn
        added.insert(0, AssistantMessage(_PAUSE))
    if size + budget.measure(added) > budget.usable:
        return None
    request = replace(usual, messages=(*messages, *added), max_output_tokens=budget.reserve, purpose=purpose)
    with suppress(ContextOverflow):
        reply = await _ask(runtime, request)
        if not (reply.message.calls or reply.warnings):
            return reply
    return None


async def _ask_of_record(
    runtime: Runtime, purpose: _Purpose, entries: Sequence[ContextItem], question: str
) -> ModelReply | None:
    """Nothing if even a much shorter record is too long for the server."""
    paragraphs, budget = list(_paragraphs(entries)), runtime.config.budget
    denser = max(1.0, budget.tokens(_SUMMARISE) / estimate(_SUMMARISE))  # this model's tokens to one of `estimate`
    room = int(0.9 * budget.usable / denser) - estimate(_SYSTEM + question)
    for _ in range(2):
        if room <= 0:
            break
        record = _within(paragraphs, room)
        try:
            return await _ask(
                runtime, Request(_SYSTEM, (UserMessage(record), UserMessage(question)), (), budget.reserve, purpose)
            )
        except ContextOverflow:
            room = estimate(record) // 3
    return None


async def _ask(runtime: Runtime, request: Request) -> ModelReply:
    reply = await ask(runtime, request)
    runtime.commit(ev.UsageRecorded(request.purpose, runtime.config.model.info.id, reply.usage))
    return reply


def _within(paragraphs: Sequence[str], tokens: int) -> str:
    characters_per_token = sum(map(len, paragraphs)) / max(1, sum(map(estimate, paragraphs)))
    return excerpts(paragraphs, int(tokens * characters_per_token))


def _paragraphs(entries: Sequence[ContextItem]) -> Iterator[str]:
    """The bodies of skills and files are left out: a paraphrase of one would be a cut one by another name."""
    for entry in entries:
        message = entry.message
        if entry.holds and entry.kind not in ("request", "command", "summary"):
            instruction = entry.holds[0].instruction
            yield f"[The {instruction.kind.replace('_', ' ')} `{instruction.name}` was loaded.]"
        elif entry.kind in _SPEAKERS and message.text:
            yield f"{_SPEAKERS[entry.kind]}: {without_markers(message.text).strip()}"
        if isinstance(message, AssistantMessage):
            yield from (f"Tool call: {call.name} {without_markers(call.arguments)}" for call in message.calls)
        else:
            yield from (f"[An image was shown: {image.name or image.media_type}]" for image in message.images)
