"""Getting one request ready: compaction, the audit, reloads, and room for it all."""

from __future__ import annotations

import asyncio

from msgspec.structs import replace

from evener_tui.protocol import events as ev
from evener_tui.protocol.messages import UserMessage
from evener_tui.providers.provider import ContextOverflow
from evener_tui.session import modes
from evener_tui.session.compaction import compactor, reloads
from evener_tui.session.compaction.budget import COMPACT_AT, NUDGE_AT
from evener_tui.session.compaction.cut import cut
from evener_tui.session.compaction.reload_selection import inventory_names
from evener_tui.session.configuration import Configuration
from evener_tui.session.instructions import ledger, sources
from evener_tui.session.instructions.folders import folder_instructions
from evener_tui.session.runtime import Runtime
from evener_tui.session.store.state import State
from evener_tui.session.turn import endings, overflow
from evener_tui.session.turn.exchange import exchange
from evener_tui.session.turn.prompt_cut import PromptCut
from evener_tui.text import short_number


async def dispatch(runtime: Runtime) -> None:
    """Takes the next step towards an answer. A compaction is a step of its own, so steering can follow it."""
    state = runtime.state
    reasons = filter(None, (feature.reason_to_stop() for feature in runtime.features))
    if stop := next(reasons, None) or endings.at_limit(runtime.root.state, runtime.root.config):
        runtime.commit(stop)
        return
    if state.context.anchor:
        await _ask_for_window(runtime)
    config, budget = runtime.config, runtime.config.budget
    pending = state.compaction_from("tool", "automatic")
    if pending and not state.just_compacted and cut(state, budget).possible:
        await compactor.compact(runtime, pending)
        return
    if not pending and await compactor.is_due(state, budget):
        await compactor.request_automatically(runtime)
        return
    for feature in runtime.features:
        runtime.commit(*await feature.before_request(runtime))
    mode, can_present = runtime.root.config.workspace.permissions, "present_plan" in config.tools.offered
    runtime.commit(*modes.briefing(state, mode, runtime.fresh_id("plan"), can_present=can_present))
    if not runtime.depth:
        runtime.commit(*ledger.given_anew(state, (each.instruction for each in config.environment.instructions)))
    # What was asked for explicitly takes its room before any reload does, and tool results give way to both.
    for events in ledger.audit(state):
        runtime.commit(*events)
    if not await budget.fits():
        runtime.commit(*overflow.results_left_out(state, budget, budget.used() - budget.usable))
    if state.handoffs or state.reloads_due:
        has_tool = "use_skill" in config.tools.offered
        runtime.commit(*await reloads.reload_events(state, budget, runtime.fresh_id("reload"), has_tool=has_tool))
    runtime.commit(*await folder_instructions(state, config, runtime.fresh_id("folder")))
    if not await budget.fits():
        runtime.commit(*overflow.failure(state, budget, "The request does not fit the context budget."))
        return
    runtime.commit(*await ledger.held_to_locks(state))
    await _look_at_sources(runtime)
    runtime.commit(*await _pressure(state, config))
    try:
        await exchange(runtime)
    except ContextOverflow as error:
        await _after_overflow(runtime, error, may_compact=not pending)


async def _ask_for_window(runtime: Runtime) -> None:
    """Asks once more: a server that was down, or had not loaded the model, may not have told the truth at first."""
    model = runtime.config.model
    if not model.asked_twice and (model.info.window is None or not runtime.config.provider.remote):
        info = replace(await runtime.config.provider.describe(), id=model.info.id)
        runtime.config = runtime.config.with_model(replace(model, info=info, asked_twice=True))


async def _look_at_sources(runtime: Runtime) -> None:
    """Once a turn, just before its first request, when all that it reloads has been read."""
    state = runtime.state
    if state.tally.steps or runtime.depth:
        return
    standing = [each.instruction for each in runtime.config.environment.instructions if each.instruction.source]
    instructions, skills = [*standing, *sources.in_use(state)], sources.skills_in_use(state)

    def look() -> list[ev.Notice]:
        changes = runtime.sources.changes(instructions, state.seen_files, state.told)
        return [*changes, *sources.upgraded_plugins(skills, state.told)]

    if instructions:
        runtime.commit(*await asyncio.to_thread(look))


async def _after_overflow(runtime: Runtime, error: ContextOverflow, *, may_compact: bool) -> None:
    """Each way out leaves less to send, or a smaller window to fit, so this cannot go on for ever."""
    state, was_cut = runtime.state, isinstance(error, PromptCut)
    if error.window and error.window < runtime.config.budget.window:
        size = short_number(error.window)
        learned = f"The window is taken to be {size} tokens until you use /model or another --context-window."
        notice = (
            ev.Notice("prompt_cut", f"{error} {learned}") if was_cut else ev.Notice("window_learned", learned, "info")
        )
        runtime.commit(ev.WindowLearned(error.window, was_cut, runtime.config.model.info.window), notice)
        runtime.config = runtime.config.with_model(runtime.config.model)
        if not await runtime.config.budget.fits():
            return
    budget = runtime.config.budget
    if may_compact and not state.just_compacted and cut(state, budget).possible:
        await compactor.request_automatically(runtime)
        return
    cause = str(error) if was_cut else f"The request is over the server's context budget: {error}"
    runtime.commit(*overflow.results_left_out(state, budget, None) or overflow.failure(state, budget, cause))


async def _pressure(state: State, config: Configuration) -> list[ev.Event]:
    """Says once a cycle that the window is filling: to the model at first, then to the user."""
    budget = config.budget
    share = budget.used() / budget.usable
    if share >= COMPACT_AT and "context_full" not in state.said_this_cycle:
        return [ev.Notice("context_full", f"Compacting would gain no room. {budget.explain()}")]
    if not NUDGE_AT <= share < COMPACT_AT or state.just_compacted or "nudge" in state.said_this_cycle:
        return []
    names = inventory_names(state)
    text = f"[The context is {share:.0%} full, and will soon be compacted."
    text += f" Loaded skills: {', '.join(names)}." if names else ""
    if "compact_context" not in config.tools.offered:
        text += " Put whatever must survive word for word into your next message, as a note to yourself.]"
    else:
        text += " At a good stopping point, call compact_context with a note_to_self"
        text += ", and list the skills you still need in reload_skills.]" if names else ".]"
    return [ev.ContextAdded("nudge", text)] if await budget.fits([UserMessage(text)]) else []
