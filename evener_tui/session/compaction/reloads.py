"""Reading skills again: those selected at a compaction, with a list if none were, and those that are due."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from evener_tui.extensions.skills.skill_file import SkillError
from evener_tui.protocol import events as ev
from evener_tui.protocol.messages import Message, UserMessage
from evener_tui.session.compaction.budget import Budget
from evener_tui.session.instructions import activation
from evener_tui.session.instructions.inventory import loaded_skills
from evener_tui.session.store.state import State
from evener_tui.text import one_line, short_number

_LISTED = "[These skills were loaded earlier in this session. Compaction may have removed their text.]"
_WITH_TOOL = "Before relying on one that is reloadable, call use_skill."
_WITHOUT_TOOL = (
    "There is no use_skill tool here. Reading a skill's SKILL.md with read_file restores its text to the "
    "conversation, but is not a tracked activation."
)
_ONLY_USERS = "Only the user can restore one that is requires_user_activation."
_TOO_LARGE = "It needs about {tokens} tokens, more than the window has left. It was not cut."


def reloads(state: State, selections: Iterable[ev.Selection]) -> list[str]:
    """The user's pins, then each valid selection. A name held only by a preload needs nothing."""
    selected = (name for selection in selections if selection.state == "valid" for name in selection.names)
    return [name for name in dict.fromkeys([*state.pinned, *selected]) if name in state.loaded]


def coming(state: State) -> list[str]:
    """The skills that the next request reads from disk again, in the order in which they get room."""
    selections = [handoff.selection for handoff in state.handoffs]
    due = (name for name in state.reloads_due if name in state.loaded)
    return list(dict.fromkeys([*(reloads(state, selections) if selections else ()), *due]))


def tokens_coming(state: State) -> int:
    """What those skills will add, by their size when they were last sent."""
    absent = (state.instructions.get(("skill", name)) for name in coming(state) if name not in state.context.present)
    return sum(each.tokens for each in absent if each)


async def reload_events(state: State, budget: Budget, cause: str, *, has_tool: bool) -> list[ev.Event]:
    """One transaction that consumes every open handoff, and every reload that is due for another reason."""
    request_ids = tuple(handoff.request_id for handoff in state.handoffs)
    remind = any(handoff.selection.state != "valid" for handoff in state.handoffs)
    names = coming(state)
    # The list is never trimmed, and a reload that fails is still told to the model: both need room first.
    taken: list[Message] = [UserMessage(_reminder(state, _rows(state, ()), has_tool))] if remind else []
    failure = activation.refusal("", "", "compaction_reload", SkillError("context_budget", _TOO_LARGE)).text
    offers, freed = [], 0
    for at, name in enumerate(names):
        invocation = activation.invocation_of(request_ids[-1] if request_ids else cause, name)
        try:
            offer = activation.reopen(state, invocation, "compaction_reload", state.loaded[name].skill.source)
            later = [UserMessage(failure + other) for other in names[at + 1 :]]
            replaced = _tokens_of_body(state, budget, name) if offer.carrier else 0
            if offer.carrier and not await budget.fits([*taken, UserMessage(offer.text), *later], freed + replaced):
                raise SkillError("context_budget", _TOO_LARGE.format(tokens=short_number(budget.tokens(offer.text))))
            freed += replaced
        except SkillError as error:
            offer = activation.refusal(invocation, name, "compaction_reload", error)
        taken.append(UserMessage(offer.text))
        offers.append(offer)
    events = [event for offer in offers for event in offer.events()]
    rows = _rows(state, [offer.outcome.name for offer in offers if offer.carrier]) if remind else ()
    if rows:
        events.append(ev.ContextAdded("inventory", _reminder(state, rows, has_tool)))
        events += [ev.Notice("skill_unavailable", f"/{row.name}: {row.detail}") for row in rows if row.detail]
    return [*events, ev.HandoffDelivered(request_ids, rows)] if request_ids else events


def _tokens_of_body(state: State, budget: Budget, name: str) -> int:
    carrier = state.context.present.get(name)
    return budget.measure([state.context.messages[state.context.positions[carrier.invocation]]]) if carrier else 0


def _rows(state: State, restored: Sequence[str]) -> tuple[ev.InventoryRow, ...]:
    rows = []
    for skill in loaded_skills(state):
        assert skill.availability
        if skill.state == "permanent":
            rows.append(ev.InventoryRow(skill.name, skill.description, "preload", "permanent"))
        else:
            availability = "already_present" if skill.name in restored else skill.availability
            rows.append(ev.InventoryRow(skill.name, skill.description, "ordinary", availability, skill.detail))
    return tuple(rows)


def _reminder(state: State, rows: Sequence[ev.InventoryRow], has_tool: bool) -> str:
    lines = []
    for row in rows:
        line = f"- {row.name} ({row.provenance}): {row.availability}. {one_line(row.description, 160)}"
        if not has_tool and row.availability == "reloadable":
            line += f" File: {state.loaded[row.name].skill.source.path}"
        lines.append(line)
    advice = [_WITH_TOOL if has_tool else _WITHOUT_TOOL]
    if any(row.availability == "requires_user_activation" for row in rows):
        advice.append(_ONLY_USERS)
    return "\n".join([_LISTED, *lines, " ".join(advice)])
