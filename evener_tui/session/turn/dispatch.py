"""Getting one request ready, sending it, and recording what came of it."""

from __future__ import annotations

from msgspec.structs import replace

from evener_tui.extensions.skill_file import SkillError
from evener_tui.protocol import events as ev
from evener_tui.protocol.messages import Accepted, Reply, Request, Retrying, Signal, UserMessage
from evener_tui.providers.provider import ContextOverflow
from evener_tui.session.compaction import compactor
from evener_tui.session.compaction.budget import COMPACT_AT, NUDGE_AT
from evener_tui.session.compaction.cut import cut
from evener_tui.session.compaction.reload_selection import inventory_names
from evener_tui.session.compaction.reloads import handoff_events
from evener_tui.session.instructions import activation
from evener_tui.session.model import Model
from evener_tui.session.runtime import Runtime

# No tokenizer gets this many bytes of ordinary text into a token, so a lower count means a cut prompt.
_IMPLAUSIBLE_BYTES_PER_TOKEN = 8
_SMALLEST_DOUBTED_BYTES = 16_000

_STOPS = {
    "length": "The answer stopped at the model's output limit. Ask it to continue.",
    "refusal": "The model or its provider refused to answer this.",
}


async def dispatch(runtime: Runtime) -> None:
    """Takes the next step towards an answer. A compaction is a step of its own, so steering can follow it."""
    state = runtime.state
    if state.context.anchor:
        await _ask_for_window(runtime)
    pending = state.compaction_from("tool", "automatic")
    if pending and not state.just_compacted and cut(state, runtime.equipment.budget).possible:
        await compactor.compact(runtime, pending)
        return
    if not pending and await compactor.is_due(state, runtime.equipment.budget):
        await compactor.request_automatically(runtime)
        return
    # What was asked for explicitly takes its room before any reload does.
    for invocation in list(state.obligations):
        if offer := activation.repair(state, state.obligations[invocation]):
            runtime.commit(*offer.events())
    if state.handoffs:
        runtime.commit(*await handoff_events(runtime))
    if not await runtime.equipment.budget.fits():
        runtime.commit(*_over_budget(runtime, "The request does not fit the context budget."))
        return
    if pressure := await _pressure(runtime):
        runtime.commit(*pressure)
    try:
        await _send(runtime)
    except ContextOverflow as error:
        if state.just_compacted or pending or not cut(state, runtime.equipment.budget).possible:
            runtime.commit(*_over_budget(runtime, f"The request is over the server's context budget: {error}"))
        else:
            await compactor.request_automatically(runtime)


async def _ask_for_window(runtime: Runtime) -> None:
    """Asks once more: a server that was down, or had not loaded the model, could not tell at first."""
    model = runtime.equipment.model
    if model.info.window is None and not model.asked_twice:
        info = replace(await runtime.equipment.provider.describe(), id=model.info.id)
        runtime.equipment = runtime.equipment.with_model(Model(info, model.base_url, model.provider, asked_twice=True))


async def _send(runtime: Runtime) -> None:
    request, prompt_digest = runtime.equipment.next_request(), runtime.equipment.prompt.digest

    def signal(signal: Signal) -> None:
        if isinstance(signal, Accepted):
            runtime.doing("answering")
            if receipts := list(activation.receipts(runtime.state)):
                runtime.commit(*receipts)
            return
        runtime.announce(signal)
        if isinstance(signal, Retrying) and signal.delay:
            runtime.doing(f"retrying in {signal.delay:.0f} s")
        elif isinstance(signal, Retrying):  # the request goes again without something that the server refused
            runtime.commit(ev.Notice("request_reduced", signal.reason))

    runtime.unsaved.clear()
    runtime.doing("waiting for the model")
    reply = await runtime.equipment.provider.complete(request, signal)
    doubt = _doubt(request, reply)
    events: list[ev.Event] = [
        ev.ModelReplied(
            reply.message, reply.usage, reply.stop, "" if doubt else prompt_digest, runtime.equipment.model.info.id
        )
    ]
    if doubt:
        events.append(ev.Notice("prompt_cut", doubt))
    if reply.stop in _STOPS:
        events.append(ev.Notice(f"stop_{reply.stop}", _STOPS[reply.stop]))
    elif not (reply.message.text.strip() or reply.message.calls):
        events.append(ev.Notice("empty_answer", "The model answered with nothing. Ask again, or try another."))
    runtime.commit(*events)


def _doubt(request: Request, reply: Reply) -> str:
    size = len(request.system) + sum(len(message.text) for message in request.messages)
    counted = reply.usage.input_tokens if reply.usage else 0
    if not counted or size < max(_SMALLEST_DOUBTED_BYTES, counted * _IMPLAUSIBLE_BYTES_PER_TOKEN):
        return ""
    return (
        f"About {size // 4:,} tokens were sent and the server counted {counted:,}. It seems to have cut the "
        "prompt, so the delivery of skills is in doubt. Raise the server's context length, or pass its real "
        "one as --context-window."
    )


async def _pressure(runtime: Runtime) -> list[ev.Event]:
    """Says once a cycle that the window is filling: to the model at first, then to the user."""
    state, budget = runtime.state, runtime.equipment.budget
    share = budget.used() / budget.usable
    if share >= COMPACT_AT and "context_full" not in state.said_this_cycle:
        return [ev.Notice("context_full", f"Compacting would gain no room. {budget.explain()}")]
    if not NUDGE_AT <= share < COMPACT_AT or state.just_compacted or "nudge" in state.said_this_cycle:
        return []
    names = inventory_names(state)
    text = f"[The context is {share:.0%} full, and will soon be compacted."
    text += f" Loaded skills: {', '.join(names)}." if names else ""
    if "compact_context" not in runtime.equipment.tools.offered:
        text += " Put whatever must survive word for word into your next message, as a note to yourself.]"
    else:
        text += " At a good stopping point, call compact_context with a note_to_self"
        text += ", and list the skills you still need in reload_skills.]" if names else ".]"
    return [ev.ContextAdded("nudge", text)] if await budget.fits([UserMessage(text)]) else []


def _over_budget(runtime: Runtime, cause: str) -> list[ev.Event]:
    """Withdraws what could not be sent, so that the session stays usable. Steering goes first, and alone."""
    state, budget = runtime.state, runtime.equipment.budget
    message = f"{cause} Nothing was cut to fit. {budget.explain()} Try /compact, less input, or a larger model."
    error = SkillError("context_budget", "The request that held it does not fit the window.")
    steering = [each for each in state.unanswered.values() if each.steering]
    events: list[ev.Event] = [
        activation.refusal(owed.invocation, owed.name, owed.route, error).outcome
        for owed in state.obligations.values()
        if not steering or owed.invocation in (activation.invocation_of(each.input_id, owed.name) for each in steering)
    ]
    events += [
        ev.InputFailed(each.input_id, each.items, message, error.code, each.steering)
        for each in steering or state.unanswered.values()
    ]
    if not steering:
        events.append(ev.TurnFinished("failed", "" if state.unanswered else message, error.code))
    return events
