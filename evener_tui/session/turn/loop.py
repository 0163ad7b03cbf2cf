"""The loop: ask the state for its next step, take it, commit the result.

Start-up replays the journal and enters this same loop, so recovery has no code of its own.
"""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from functools import partial

from evener_tui.protocol import events as ev
from evener_tui.protocol.messages import AssistantMessage, ReasoningDelta, TextDelta
from evener_tui.providers.provider import ProviderError
from evener_tui.session.compaction import compactor
from evener_tui.session.instructions import ledger
from evener_tui.session.runtime import Runtime
from evener_tui.session.store.state import PendingInput, State
from evener_tui.session.turn import endings
from evener_tui.session.turn.admission import UNCERTAIN, admit
from evener_tui.session.turn.dispatch import dispatch
from evener_tui.session.turn.pipeline import abandoned
from evener_tui.session.turn.scheduler import run_calls

Step = Callable[[Runtime], Awaitable[None]]


async def run_until_idle(runtime: Runtime) -> None:
    while step := next_step(runtime.state):
        turn = runtime.state.turn
        if turn and turn is not runtime.started_turn and not runtime.depth:
            for feature in runtime.features:
                await feature.turn_started()
            runtime.started_turn = turn
        else:
            await step(runtime)


def next_step(state: State) -> Step | None:
    if any(each.started for each in state.open_calls.values()):  # a crash cut it short
        return _record(*abandoned(state, "This call did not run, because the one before it was interrupted."))
    if state.open_calls:
        return run_calls
    if request := state.compaction_from("user"):
        return partial(compactor.compact, request=request)
    if state.turn is None:
        waiting = _next_input(state)
        return _record(*turn_for(state, waiting)) if waiting else None
    if pending := claimed(state) or _first(state, "steer"):
        return partial(admit, pending=pending)
    if not state.awaiting_reply:
        return _finish
    if stuck := endings.when_stuck(state):
        return _record(*stuck)
    return _converse


def turn_for(state: State, first: PendingInput) -> list[ev.Event]:
    """Steering that an interrupt or a failure held back goes as one message."""
    rest = tuple(each.id for each in state.inputs.values() if each.was_steering and each is not first)
    started = ev.TurnStarted(first.id)
    return [started, ev.InputsSteered(rest)] if first.was_steering and rest else [started]


def claimed(state: State) -> PendingInput | None:
    """The input that started this turn, until it is admitted."""
    return state.inputs.get(state.turn.input_id or "") if state.turn else None


def _next_input(state: State) -> PendingInput | None:
    return None if state.held else _first(state, "start", "steer", "queue")


def _first(state: State, *lanes: ev.Lane) -> PendingInput | None:
    return next((each for lane in lanes for each in state.inputs.values() if each.lane == lane), None)


def _record(*events: ev.Event) -> Step:
    async def step(runtime: Runtime) -> None:
        runtime.commit(*events)

    return step


async def _finish(runtime: Runtime) -> None:
    events: list[ev.Event] = []
    for feature in runtime.features:
        events += await feature.turn_ending(runtime)
        if any(isinstance(each, ev.TurnFinished) or getattr(each, "prolongs", False) for each in events):
            runtime.commit(*events)
            return
    runtime.commit(*events, ev.TurnFinished("completed"))


async def _converse(runtime: Runtime) -> None:
    try:
        await dispatch(runtime)
    except ProviderError as error:
        runtime.commit(ev.TurnFinished("failed", str(error), "provider_error"))


def interruption(runtime: Runtime) -> list[ev.Event]:
    """What to record once the loop has been cancelled on purpose."""
    state = runtime.state
    events = abandoned(state, "The user interrupted before this call ran.", runtime.unsaved, runtime.ended_early)
    if any(isinstance(live, TextDelta | ReasoningDelta) for live in runtime.unsaved):  # the server had begun to answer
        events += ledger.receipts(state)
    if text := "".join(live.text for live in runtime.unsaved if isinstance(live, TextDelta)):
        events.append(ev.ModelReplied(AssistantMessage(text), stop="interrupted", model=runtime.config.model.info.id))
    elif state.turn and state.unanswered:  # or the model would take it up together with the next request
        events.append(ev.ContextAdded("notice", "[The user interrupted this request. Go on with it only if they ask.]"))
    if request := state.compaction_from("user"):
        events.append(compactor.not_published(request, "It was interrupted."))
    for pending in state.inputs.values():
        for name in [name for name, expansion in pending.expansions.items() if expansion is None]:
            steering = pending is not claimed(state)
            message = UNCERTAIN.format(name=name)
            events.append(ev.InputFailed(pending.id, pending.items, message, "uncertain_expansion", steering))
    if state.turn:
        return [*events, ev.TurnFinished("interrupted")]
    if waiting := _next_input(state):  # its turn would begin the moment after the user asked to stop
        return [*events, ev.TurnStarted(waiting.id), ev.TurnFinished("interrupted")]
    return events
