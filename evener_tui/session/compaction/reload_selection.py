"""Reading a reload selection, and recording a compaction request with its note."""

from __future__ import annotations

import re
from collections.abc import Sequence

import msgspec

from evener_tui.lazy_regex import lazy_regex
from evener_tui.protocol import events as ev
from evener_tui.session.store.state import State

OPENING, CLOSING = "<skill-reload-selection>", "</skill-reload-selection>"
_BLOCK = lazy_regex(f"{OPENING}(.*){CLOSING}", re.S)
_MALFORMED = ev.Selection("invalid", error_code="invalid_selection")


class _SelectionBlock(msgspec.Struct):
    reload_skills: list[str] | None


def inventory_names(state: State) -> list[str]:
    return list(dict.fromkeys([*state.loaded, *state.preloads]))


def selection_of(state: State, names: Sequence[str] | None) -> ev.Selection:
    if names is None:
        return ev.Selection()
    known = set(inventory_names(state))
    if unknown := tuple(name for name in names if name not in known):
        return ev.Selection("invalid", unknown, "unknown_skill")
    return ev.Selection("valid", tuple(dict.fromkeys(names)))


def split_note(state: State, answer: str) -> tuple[str, ev.Selection]:
    """The note and selection in an elicited answer. Only one valid block is taken out of the note."""
    if OPENING not in answer and CLOSING not in answer:
        return answer, ev.Selection()
    block = _BLOCK.search(answer) if answer.count(OPENING) == answer.count(CLOSING) == 1 else None
    if block is None:
        return answer, _MALFORMED
    try:
        selection = selection_of(state, msgspec.json.decode(block[1], type=_SelectionBlock).reload_skills)
    except (ValueError, RecursionError):
        return answer, _MALFORMED
    if selection.state == "invalid":
        return answer, selection
    return (answer[: block.start()] + answer[block.end() :]).strip(), selection


def selection_problem(selection: ev.Selection) -> str:
    if selection.error_code == "unknown_skill":
        what = f"names skills that were never loaded: {', '.join(selection.names)}"
    else:
        what = "is not one block of JSON with a `reload_skills` list"
    return f"The reload selection {what} ({selection.error_code}), so it reloads nothing."


def requested(request: ev.CompactionRequested) -> list[ev.Event]:
    selection = request.selection
    if selection.error_code is None:
        return [request]
    return [request, ev.Notice(selection.error_code, selection_problem(selection))]


def note_replaced(state: State, note: str, *, keeping: str | None = None) -> list[ev.Event]:
    """An automatic request belongs to its note and goes with it. An explicit one stays."""
    events: list[ev.Event] = [ev.NotePinned(note, state.note.generation + 1)]
    automatic = state.compaction_from("automatic")
    if automatic and automatic.request_id != keeping:
        events.append(ev.CompactionCancelled(automatic.request_id, "superseded", "Its note was replaced."))
    return events


def pins_replaced(state: State, pinned: Sequence[str]) -> list[ev.Event]:
    if list(pinned) == state.pinned:
        return []
    unpinned = [ev.SkillPinned(name, False) for name in state.pinned if name not in pinned]
    return [*unpinned, *(ev.SkillPinned(name, True) for name in pinned if name in state.loaded)]
