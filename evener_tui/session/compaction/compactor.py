"""Deciding to compact, and publishing the result in one transaction."""

from __future__ import annotations

import math

from msgspec.structs import replace

from evener_tui.protocol import events as ev
from evener_tui.protocol.reports import Carriable, CompactionChoice, CompactionPlan, CompactionQuestion
from evener_tui.protocol.todos import checklist
from evener_tui.providers.provider import ProviderError
from evener_tui.session.compaction import reload_selection
from evener_tui.session.compaction.budget import COMPACT_AT, Budget
from evener_tui.session.compaction.cut import Cut, cut
from evener_tui.session.compaction.dropped import dropped_instructions
from evener_tui.session.compaction.reloads import reloads
from evener_tui.session.compaction.summary import elicit_note, summarise
from evener_tui.session.instructions import ledger
from evener_tui.session.instructions.inventory import loaded_skills
from evener_tui.session.runtime import Runtime
from evener_tui.session.store.context import Delivery
from evener_tui.session.store.items import summary_item
from evener_tui.session.store.state import State

_WORTHWHILE_SHARE = 0.1
_USUAL_SUMMARY = 1200
_LEAST_LEFT = 900  # tokens for the summary, the tail and the next message together


def plan(state: State, budget: Budget, selection: ev.Selection | None = None) -> CompactionPlan:
    where = cut(state, budget)
    summary = min(_USUAL_SUMMARY, budget.measure(entry.message for entry in where.dropped if not entry.carrier))
    return CompactionPlan(
        tuple(loaded_skills(state, where)),
        state.notes,
        budget.used(),
        _retained_tokens(budget, where) + summary,
        budget.window,
        budget.usable,
        where.possible,
        selection.names if selection and selection.state == "valid" else None,
        tuple(
            Carriable(*held, stays=state.context.positions[held.invocation] in where.kept) for held in _carriable(state)
        ),
    )


def choice_events(state: State, request: ev.CompactionRequested, choice: CompactionChoice) -> list[ev.Event]:
    """Records the user's answer in the reload dialog as this request's selection."""
    events: list[ev.Event] = []
    request = replace(request, carry=choice.carry)
    if choice.note is not None and choice.note != state.notes:
        # The dialog showed the model's note, so the user's text replaces it, unless the model is still waiting on it.
        kept = state.note.note if state.compaction_from("tool") else ""
        events += reload_selection.note_replaced(state, kept, keeping=request.request_id)
        events.append(ev.NotePinned(choice.note, state.note.generation + 1, by_user=True))
    if choice.pinned is not None:
        events += reload_selection.pins_replaced(state, choice.pinned)
    if choice.reload_skills is None:
        return [*events, request]
    return events + reload_selection.requested(
        replace(request, selection=reload_selection.selection_of(state, choice.reload_skills))
    )


async def is_due(state: State, budget: Budget) -> bool:
    """Whether pressure calls for a compaction that would gain something. This is what keeps it from looping."""
    if state.just_compacted:
        return False
    fits = await budget.fits()
    if fits and budget.used() < COMPACT_AT * budget.usable:
        return False
    where = cut(state, budget)
    gain = budget.measure(entry.message for entry in where.dropped if not entry.restored)
    return where.possible and (not fits or gain >= _WORTHWHILE_SHARE * budget.usable)


async def request_automatically(runtime: Runtime) -> None:
    state, budget = runtime.state, runtime.config.budget
    events: list[ev.Event] = []
    selection, summary = ev.Selection(), ""
    if names := reload_selection.inventory_names(state):
        runtime.doing("compacting: summarising, and asking which skills to keep")
        keeping_all = ev.CompactionRequested("", "automatic", reload_selection.selection_of(state, names))
        answer, summary = await elicit_note(runtime, _layout(state, budget, keeping_all)[1])
        note, selection = reload_selection.split_note(state, answer)
        events += reload_selection.note_replaced(state, "\n\n".join(filter(None, [state.note.note, note])))
    request = ev.CompactionRequested(runtime.fresh_id("compaction"), "automatic", selection, summary=summary)
    runtime.commit(*events, *reload_selection.requested(request))


async def compact(runtime: Runtime, request: ev.CompactionRequested) -> None:
    """Publishes or cancels `request`. An automatic one outlives a failure of the provider."""
    state, budget = runtime.state, runtime.config.budget
    automatic = request.origin == "automatic"
    if (
        automatic
        and runtime.config.environment.settings.ask_before_compacting
        and not (request.confirmed or runtime.depth)
    ):
        choice = await runtime.questions.ask(
            CompactionQuestion(request.request_id, plan(state, budget, request.selection))
        )
        assert isinstance(choice, CompactionChoice)
        if request.request_id in state.compactions:
            runtime.commit(*choice_events(state, replace(request, confirmed=True), choice))
        return
    where, room = _layout(state, budget, request)
    if not where.possible:
        runtime.commit(not_published(request, "There is nothing to summarise yet."))
        return
    for feature in runtime.features:
        await feature.before_compaction(runtime, request)
    runtime.doing("compacting: summarising")
    try:
        summary, extractive = await summarise(runtime, request, where.head, room)
    except ProviderError as error:
        if automatic:
            raise
        runtime.commit(not_published(request, str(error)))
        return
    if request.request_id in state.compactions:  # the user may have replaced its note meanwhile
        published = replace(_publication(state, budget, request, where, summary), extractive=extractive)
        opening = summary_item(state, summary, published.note, published.carried)
        runtime.commit(published, *map(ledger.owed, opening.holds))


def not_published(request: ev.CompactionRequested, why: str) -> ev.CompactionCancelled:
    return ev.CompactionCancelled(request.request_id, "forced_not_published", why)


def _retained_tokens(budget: Budget, where: Cut) -> int:
    return budget.measure([*budget.permanent, *(entry.message for entry in where.kept.values())])


def _chosen(state: State, request: ev.CompactionRequested) -> list[str]:
    return reloads(state, [*(handoff.selection for handoff in state.handoffs), request.selection])


def _carriable(state: State) -> list[Delivery]:
    return [held for held in state.context.held() if held.instruction.kind in ("command", "file")]


def _layout(state: State, budget: Budget, request: ev.CompactionRequested) -> tuple[Cut, float]:
    """Where to cut, and the tokens that the summary may have."""
    left, carry = _share_out(state, budget, request)
    share = left / 3
    where = cut(state, budget, share, carry)
    if request.origin == "automatic":
        return where, min(share, budget.measure(entry.message for entry in where.dropped) / 2)
    return where, share


def _share_out(state: State, budget: Budget, request: ev.CompactionRequested) -> tuple[float, list[str]]:
    """The tokens left for the summary and the tail, and which of `request.carry` there is room for.

    A summary or a tail can be shorter, and an instruction cannot. They yield to nothing that would not fit anyway.
    """
    least = cut(state, budget, 0)
    left = budget.usable - _retained_tokens(budget, least) - budget.tokens(state.notes + checklist(state.todos))
    sizes = {skill.name: skill.tokens for skill in loaded_skills(state, least) if not skill.stays}
    for name in dict.fromkeys([*(owed.name for owed in state.owed_skills), *_chosen(state, request)]):
        if left - sizes.get(name, 0) >= _LEAST_LEFT:
            left -= sizes.get(name, 0)
    carry = []
    for held in _carriable(state):
        at = state.context.positions[held.invocation]
        size = 0 if at in least.kept else budget.measure([state.context.messages[at]])
        if held.invocation in request.carry and left - size >= _LEAST_LEFT:
            left -= size
            carry.append(held.invocation)
    return left if left >= _LEAST_LEFT else math.inf, carry


def _publication(
    state: State, budget: Budget, request: ev.CompactionRequested, where: Cut, summary: str
) -> ev.CompactionPublished:
    skills = {skill.name: skill for skill in loaded_skills(state, where) if skill.state != "permanent"}
    reloading = tuple(name for name in _chosen(state, request) if not skills[name].stays)
    kept = (held for entry in where.kept.values() for held in entry.holds)
    carried = tuple(held.instruction for held in kept if held.invocation in request.carry)
    opening = summary_item(state, summary, state.notes, carried)
    after = _retained_tokens(budget, where) + budget.measure([opening.message])
    return ev.CompactionPublished(
        request.request_id,
        summary,
        state.notes,
        tuple(where.kept),
        request.selection,
        tokens_before=budget.used(),
        tokens_after=after + sum(skills[name].tokens for name in reloading),
        reloading=reloading,
        retained=tuple(name for name in skills if where.keeps(name) and name not in reloading),
        dropped=tuple(name for name in skills if not where.keeps(name) and name not in reloading),
        dropped_instructions=dropped_instructions(state, where, reloading),
        carried=carried,
    )
