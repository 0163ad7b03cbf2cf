"""The messages that an input, a skill or a compaction adds to the context, each with the instructions that it holds."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from evener_tui.protocol import events as ev
from evener_tui.protocol.catalog import Expansion, SkillVersion
from evener_tui.protocol.document import render_document
from evener_tui.protocol.instructions import Instruction, digest_of
from evener_tui.protocol.items import ImageItem, split_lines, text_of
from evener_tui.protocol.messages import Image, UserMessage
from evener_tui.protocol.results import Seen
from evener_tui.protocol.todos import checklist
from evener_tui.providers.tokens import estimate
from evener_tui.session.store.context import ContextItem, Delivery
from evener_tui.session.store.state import State

NOTE_LEAD = "\n\n[The note that was kept for you, verbatim:]\n"


def skill_instruction(skill: SkillVersion, tokens: int = 0, lifetime: str = "compaction") -> Instruction:
    return Instruction("skill", skill.source.name, lifetime, skill.source.path, skill.file_digest, tokens)


def seen_in(instruction: Instruction) -> dict[str, Seen]:
    """As `Result.seen`, for a file that was attached or inlined whole."""
    is_file = instruction.kind in ("file", "inlined_file") and Path(instruction.source).is_absolute()
    if not is_file or instruction.cut or split_lines(instruction.name)[1]:
        return {}
    return {Path(instruction.source).as_uri(): Seen(instruction.digest[:32])}  # the tools keep this much of it


def held_by(carrier: ev.Carrier | None, text: str) -> tuple[Delivery, ...]:
    return (Delivery(carrier.invocation, skill_instruction(carrier.skill, estimate(text))),) if carrier else ()


def input_items(event: ev.InputAdmitted, turn: int) -> list[ContextItem]:
    """The user's words untouched, then each command's text. A typed command stands in for the words that it used."""
    replaced = any(expansion.typed and not expansion.with_typed_line for expansion in event.expansions)
    text = "" if replaced else text_of(event.items)
    images = tuple(Image(i.media_type, i.data, i.name) for i in event.items if isinstance(i, ImageItem))
    pictures = (
        Instruction("image", image.name or image.media_type, "turn", "", digest_of(image.data)) for image in images
    )
    holds = tuple(Delivery(f"{event.input_id}/image/{at}", picture) for at, picture in enumerate(pictures))
    request = ContextItem("request", UserMessage(text, images), turn, event.input_id, holds=holds)
    return ([request] if text or images else []) + [_command(each, event.input_id, turn) for each in event.expansions]


def _command(expansion: Expansion, input_id: str, turn: int) -> ContextItem:
    document = render_document("command", {"name": expansion.name}, expansion.text)
    # Journal format 1 did not record where a command came from.
    instructions = expansion.instructions or (
        Instruction("command", expansion.name, "turn", tokens=estimate(document)),
    )
    holds = tuple(Delivery(f"{input_id}/command/{expansion.name}/{at}", each) for at, each in enumerate(instructions))
    return ContextItem("command", UserMessage(document, expansion.images), turn, input_id, holds=holds)


def summary_item(state: State, summary: str, note: str, carried: Sequence[Instruction]) -> ContextItem:
    text = f"[The earlier conversation was compacted. This is its summary, not a new request.]\n\n{summary}"
    if carried:
        labels = ", ".join(each.label for each in carried)
        text += f"\n\n[Kept below at the user's wish: {labels}. These apply as before, and are not new requests.]"
    if state.todos:
        text += f"\n\n[Your todo list, verbatim:]\n{checklist(state.todos)}"
    holds: tuple[Delivery, ...] = ()
    if note:
        text += NOTE_LEAD + note
        instruction = Instruction("note", "the note", "compaction", "", digest_of(note), estimate(note))
        holds = (Delivery(state.note_invocation, instruction),)
    return ContextItem("summary", UserMessage(text), state.turns, restored=True, holds=holds)
