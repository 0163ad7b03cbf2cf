"""The two questions that a compaction puts to the model: its note, and the summary."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from typing import Literal

from evener_tui.protocol import events as ev
from evener_tui.protocol.document import without_markers
from evener_tui.protocol.messages import AssistantMessage, Request, Retrying, Signal, UserMessage
from evener_tui.providers.excerpts import excerpts
from evener_tui.providers.provider import ContextOverflow
from evener_tui.providers.tokens import estimate
from evener_tui.session.compaction.reload_selection import CLOSING, OPENING
from evener_tui.session.runtime import Runtime
from evener_tui.session.store.context import ContextItem
from evener_tui.text import one_line

_SUMMARY_SHARE = 0.15
_WORTH_KEEPING_WHOLE = 300  # tokens
_SPEAKERS = {
    "request": "User",
    "command": "User",
    "reply": "Assistant",
    "result": "Tool result",
    "summary": "Earlier",
}

_SYSTEM = "You are a coding agent whose context is being compacted. The conversation so far follows, as a record."

_SUMMARISE = """\
Summarise the conversation above, for yourself to continue from with nothing else. Use these headings:
Goals: what the user asked for, with their constraints in their own words.
Decisions: what was settled or ruled out, and why.
Files: each path read or changed, and what matters about it.
Next steps: what is done, what is failing, and what remains.
Keep exact names, commands and error messages. Do not restate any skill's instructions: skills are reloaded \
separately. Write at most {words} words, and only the summary."""

_ELICIT = """\
That conversation is about to be replaced by a summary. Write a short note to yourself with whatever must \
survive word for word.

The text of these loaded skills will be dropped unless you select them:
{inventory}

End with exactly one block that lists the skills you still need, most important first. An empty list reloads \
none. This one keeps them all:
{example}"""


async def elicit_note(runtime: Runtime) -> str:
    state = runtime.state
    skills = state.preloads | {name: record.skill for name, record in state.loaded.items()}
    question = _ELICIT.format(
        inventory="\n".join(f"- {name}: {one_line(skill.description, 200)}" for name, skill in skills.items()),
        example=OPENING + json.dumps({"reload_skills": list(skills)}, ensure_ascii=False) + CLOSING,
    )
    return await _ask(runtime, "note", state.context.sent, question)


async def summarise(runtime: Runtime, head: Sequence[ContextItem], instructions: str, room: float) -> tuple[str, bool]:
    """A summary of at most `room` tokens, and whether it had to be made of excerpts."""
    limit = int(min(_SUMMARY_SHARE * runtime.config.budget.usable, room))
    question = _SUMMARISE.format(words=max(50, min(1500, limit // 3)))
    summary = await _ask(runtime, "summary", head, f"{question}\nAlso: {instructions}" if instructions else question)
    if not summary.strip():
        paragraphs = list(_paragraphs(head))
        half = max(_WORTH_KEEPING_WHOLE, sum(map(estimate, paragraphs)) // 2)
        return _within(paragraphs, min(limit, half)), True
    return (summary, False) if estimate(summary) <= limit else (_within(summary.split("\n\n"), limit), True)


async def _ask(
    runtime: Runtime, purpose: Literal["note", "summary"], entries: Sequence[ContextItem], question: str
) -> str:
    """The answer, or nothing if it is refused or cut, or even a much shorter record is too long for the server."""

    def signal(signal: Signal) -> None:
        if isinstance(signal, Retrying):
            runtime.announce(signal)

    paragraphs = list(_paragraphs(entries))
    config, budget = runtime.config, runtime.config.budget
    denser = max(1.0, budget.tokens(_SUMMARISE) / estimate(_SUMMARISE))  # this model's tokens to one of `estimate`
    room = int(0.9 * budget.usable / denser) - estimate(_SYSTEM + question)
    for _ in range(2):
        if room <= 0:
            break
        record = _within(paragraphs, room)
        request = Request(_SYSTEM, (UserMessage(record), UserMessage(question)), (), budget.reserve, purpose)
        try:
            reply = await config.provider.complete(request, signal)
            runtime.commit(ev.UsageRecorded(purpose, config.model.info.id, reply.usage))
            if reply.stop == "refusal" or (reply.stop == "length" and purpose == "summary"):
                return ""  # a summary that is cut has lost its end: the latest work, and what remains
            return without_markers(reply.message.text)
        except ContextOverflow:
            room = estimate(record) // 3
    return ""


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
