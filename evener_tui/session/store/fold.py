"""What each event does to the state. There is no I/O here, and no clock."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any, TypeVar, get_type_hints

from evener_tui.protocol import events as ev
from evener_tui.protocol.document import render_document
from evener_tui.protocol.items import ImageItem, text_of
from evener_tui.protocol.messages import Image, ToolMessage, UserMessage
from evener_tui.session.store.context import Anchor, ContextItem
from evener_tui.session.store.state import USER_ROUTES, Loaded, OpenCall, PendingInput, State

_FOLDS: dict[type, Callable[[State, Any], None]] = {}
_Fold = TypeVar("_Fold", bound=Callable[[State, Any], None])


def apply(state: State, events: Iterable[ev.Event], time: float) -> None:
    """Folds one transaction. One with no `time` is from journal format 1."""
    state.time = time
    for event in events:
        if fold := _FOLDS.get(type(event)):
            fold(state, event)
    if not time and (first := next(iter(state.open_calls.values()), None)):
        # That format has no `CallStarted`: the first open call was running, unless it waited for something.
        first.started = not (first.approval or first.delegate)


def _fold(function: _Fold) -> _Fold:
    _FOLDS[get_type_hints(function)["event"]] = function
    return function


@_fold
def _options_chosen(state: State, event: ev.OptionsChosen) -> None:
    state.options = event.options


@_fold
def _role_frozen(state: State, event: ev.RoleFrozen) -> None:
    state.role = event
    state.preloads = {preload.skill.source.name: preload.skill for preload in event.preloads}


@_fold
def _mutation_applied(state: State, event: ev.MutationApplied) -> None:
    state.mutations.add(event.mutation_id)


@_fold
def _input_accepted(state: State, event: ev.InputAccepted) -> None:
    state.inputs[event.input_id] = PendingInput(event.input_id, event.lane, event.items)
    state.held = False


@_fold
def _inputs_steered(state: State, event: ev.InputsSteered) -> None:
    for input_id in event.input_ids:
        state.inputs[input_id].lane = "steer"
    state.held = False


@_fold
def _input_cancelled(state: State, event: ev.InputCancelled) -> None:
    del state.inputs[event.input_id]


@_fold
def _turn_started(state: State, event: ev.TurnStarted) -> None:
    state.turn, state.held = event, False
    # Another try is the same turn, unless its tool round is what did not fit: that may now be summarised.
    if event.input_id or (state.last_turn and state.last_turn.error_code == "context_budget"):
        state.turns += 1
    state.failing_calls.clear()


@_fold
def _expansion_started(state: State, event: ev.ExpansionStarted) -> None:
    state.inputs[event.input_id].expansions[event.name] = None


@_fold
def _expansion_finished(state: State, event: ev.ExpansionFinished) -> None:
    state.inputs[event.input_id].expansions[event.expansion.name] = event.expansion


@_fold
def _input_admitted(state: State, event: ev.InputAdmitted) -> None:
    del state.inputs[event.input_id]
    state.unanswered[event.input_id] = event
    state.awaiting_reply = True
    state.failing_calls.clear()
    for entry in input_entries(event, state.turns):
        state.context.add(entry)


@_fold
def _input_failed(state: State, event: ev.InputFailed) -> None:
    state.inputs.pop(event.input_id, None)
    if state.unanswered.pop(event.input_id, None):
        state.context.rewrite(entry for entry in state.context.entries if entry.input_id != event.input_id)
        last = next((entry for entry in reversed(state.context.entries) if entry.kind in ("reply", "result")), None)
        in_tool_round = last is not None and last.kind == "result" and last.turn == state.turns
        state.awaiting_reply = bool(state.unanswered) or in_tool_round


@_fold
def _context_added(state: State, event: ev.ContextAdded) -> None:
    restored = state.just_compacted and event.input_id is None
    state.context.add(
        ContextItem(event.kind, UserMessage(event.text), state.turns, event.input_id, event.carrier, restored)
    )
    state.said_this_cycle.add(event.kind)


@_fold
def _notice(state: State, event: ev.Notice) -> None:
    state.said_this_cycle.add(event.code)


@_fold
def _skill_outcome(state: State, event: ev.SkillOutcome) -> None:
    if event.status == "pending" or event.provisional:
        state.obligations[event.invocation] = event
        return
    was_owed = state.obligations.pop(event.invocation, None)
    if event.status == "failed" and was_owed:
        instead = f"[The skill `{event.name}` could not be delivered: {event.error_code}.]"
        state.context.rewrite(
            entry.without_body(instead) if entry.carrier and entry.carrier.invocation == event.invocation else entry
            for entry in state.context.entries
        )
    elif event.status != "failed" and event.skill and event.route != "role_preload":
        earlier = state.loaded.get(event.name)
        authorized = event.route in USER_ROUTES or bool(earlier and earlier.authorizes(event.skill))
        state.loaded[event.name] = Loaded(event.skill, authorized)


@_fold
def _skill_pinned(state: State, event: ev.SkillPinned) -> None:
    state.pinned = [name for name in state.pinned if name != event.name] + [event.name] * event.pinned


@_fold
def _model_replied(state: State, event: ev.ModelReplied) -> None:
    context = state.context
    if event.usage and event.prompt_digest:
        context.anchor = Anchor(event.prompt_digest, event.usage.input_tokens, len(context.entries))
    if event.message.text or event.message.calls:
        context.add(ContextItem("reply", event.message, state.turns))
    state.open_calls = {call.id: OpenCall(call) for call in event.message.calls}
    state.unanswered.clear()
    state.awaiting_reply = state.just_compacted = False


@_fold
def _approval_requested(state: State, event: ev.ApprovalRequested) -> None:
    state.open_calls[event.call_id].approval = event.approval


@_fold
def _approval_answered(state: State, event: ev.ApprovalAnswered) -> None:
    state.open_calls[event.call_id].approval = None


@_fold
def _call_started(state: State, event: ev.CallStarted) -> None:
    state.open_calls[event.call_id].started = True


@_fold
def _usage_recorded(state: State, event: ev.UsageRecorded) -> None:
    if event.call_id:
        state.open_calls[event.call_id].usages += 1


@_fold
def _access_granted(state: State, event: ev.AccessGranted) -> None:
    state.grants.add(event.grant)


@_fold
def _delegate_started(state: State, event: ev.DelegateStarted) -> None:
    state.open_calls[event.call_id].delegate = event.session_id


@_fold
def _tool_finished(state: State, event: ev.ToolFinished) -> None:
    call, result = state.open_calls.pop(event.call_id).call, event.result
    message = ToolMessage(event.call_id, result.text, result.is_error, result.images)
    state.context.add(ContextItem("result", message, state.turns, carrier=event.carrier))
    state.seen_files |= result.seen
    state.awaiting_reply = True
    if result.is_error:
        state.failing_calls[call.name, call.arguments] += 1
    elif state.failing_calls:
        state.failing_calls.clear()


@_fold
def _note_pinned(state: State, event: ev.NotePinned) -> None:
    state.note = event


@_fold
def _compaction_requested(state: State, event: ev.CompactionRequested) -> None:
    state.compactions[event.request_id] = event


@_fold
def _compaction_cancelled(state: State, event: ev.CompactionCancelled) -> None:
    del state.compactions[event.request_id]


@_fold
def _compaction_published(state: State, event: ev.CompactionPublished) -> None:
    summary = ContextItem("summary", summary_message(event.summary, event.note), state.turns, restored=True)
    state.context.rewrite([summary, *(state.context.entries[position] for position in event.kept)])
    del state.compactions[event.request_id]
    state.note = ev.NotePinned("", state.note.generation)
    state.handoffs.append(event)
    state.just_compacted = True
    state.said_this_cycle.clear()


@_fold
def _handoff_delivered(state: State, event: ev.HandoffDelivered) -> None:
    state.handoffs = [each for each in state.handoffs if each.request_id not in event.request_ids]


@_fold
def _turn_finished(state: State, event: ev.TurnFinished) -> None:
    state.turn, state.last_turn = None, event
    state.held = event.status == "interrupted" or bool(event.message)
    state.just_compacted = False
    state.awaiting_reply &= event.status == "failed"
    if not state.awaiting_reply:
        state.unanswered.clear()
    for pending in state.inputs.values():
        pending.lane = "queue"


def input_entries(event: ev.InputAdmitted, turn: int) -> list[ContextItem]:
    """The user's words untouched, then each command's text. A typed command stands in for its words."""
    text = "" if any(expansion.typed for expansion in event.expansions) else text_of(event.items)
    images = tuple(Image(i.media_type, i.data, i.name) for i in event.items if isinstance(i, ImageItem))
    entries = [ContextItem("request", UserMessage(text, images), turn, event.input_id)] if text or images else []
    for expansion in event.expansions:
        document = render_document("command", {"name": expansion.name}, expansion.text)
        entries.append(ContextItem("command", UserMessage(document), turn, event.input_id))
    return entries


def summary_message(summary: str, note: str) -> UserMessage:
    text = f"[The earlier conversation was compacted. This is its summary, not a new request.]\n\n{summary}"
    return UserMessage(f"{text}\n\n[The note that was kept for you, verbatim:]\n{note}" if note else text)
