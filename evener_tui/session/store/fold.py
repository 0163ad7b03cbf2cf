"""What each event does to the state. There is no I/O here, and no clock."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any, TypeVar, get_type_hints

from msgspec.structs import replace

from evener_tui.protocol import events as ev
from evener_tui.protocol.instructions import Instruction
from evener_tui.protocol.messages import ToolMessage, Usage, UserMessage
from evener_tui.protocol.results import Seen, seen_after
from evener_tui.session.store.context import Anchor, ContextItem, Delivery, unanswered_results
from evener_tui.session.store.items import NOTE_LEAD, held_by, input_items, seen_in, summary_item
from evener_tui.session.store.state import USER_ROUTES, Loaded, OpenCall, PendingInput, State
from evener_tui.session.store.tally import Tally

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
def _session_started(state: State, event: ev.SessionStarted) -> None:
    state.header = event


@_fold
def _options_chosen(state: State, event: ev.OptionsChosen) -> None:
    old, new = state.options, event.options
    if (old.model, old.base_url, old.context_window) != (new.model, new.base_url, new.context_window):
        state.learned_window = None
    state.options = new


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
    state.turn, state.held, state.tally = event, False, Tally(state.time)
    if event.input_id:
        state.working_on = set(state.unanswered)  # what no model has answered goes with the new input
    _reloads_requested(state, ev.ReloadsRequested(tuple(name for name in state.pinned if name in state.failed_reloads)))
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
    state.working_on.add(event.input_id)
    state.failing_calls.clear()
    state.tally.start_afresh()
    for item in input_items(event, state.turns):
        _add(state, item)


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
    restored, holds = state.just_compacted and event.input_id is None, held_by(event.carrier, event.text)
    message = UserMessage(event.text, event.images)
    _add(state, ContextItem(event.kind, message, state.turns, event.input_id, event.carrier, restored, holds))
    state.said_this_cycle.add(event.kind)
    state.awaiting_reply |= event.prolongs
    state.tally.prolonged += event.prolongs
    if event.planning is not None:
        state.told_planning = event.planning


@_fold
def _notice(state: State, event: ev.Notice) -> None:
    state.said_this_cycle.add(event.code)
    state.told.add(event.subject)
    state.tally.nudged |= event.code == "no_progress"


def _settle(state: State, event: ev.Outcome, instead: str) -> None:
    """Ends an obligation. What failed leaves the context, so that it never arrives with no receipt."""
    was_owed = state.obligations.pop(event.invocation, None)
    state.uncounted.pop(event.invocation, None)
    if event.status != "failed":
        state.uncounted[event.invocation] = event
    elif was_owed and event.invocation in state.context.positions:
        entries, at = list(state.context.entries), state.context.positions[event.invocation]
        if entries[at].kind == "summary":  # only its note fails
            instead, state.undelivered_note = entries[at].message.text.partition(NOTE_LEAD)[0], ""
            state.notes_delivered += 1
        entries[at] = entries[at].without_body(instead)
        state.context.rewrite(entries)


@_fold
def _instruction_outcome(state: State, event: ev.InstructionOutcome) -> None:
    if event.status == "delivered":
        state.seen_files |= seen_in(event.instruction)
    if event.status != "pending":
        _settle(state, event, f"[{event.instruction.label} could not be delivered: {event.error_code}.]")
        return
    state.obligations[event.invocation] = event
    if event.instruction.kind == "plan":
        state.plan_to_deliver = ""
    if event.instruction.lifetime == "permanent":  # it is in the system prompt
        _enter(state, event.instruction)
    elif event.invocation not in state.context.positions:
        state.context.mark_last(Delivery(event.invocation, event.instruction))
        _enter(state, event.instruction)


@_fold
def _skill_outcome(state: State, event: ev.SkillOutcome) -> None:
    state.reloads_due = [name for name in state.reloads_due if name != event.name]
    state.failed_reloads.discard(event.name)
    if event.status == "pending" or event.provisional:
        state.obligations[event.invocation] = event
        return
    _settle(state, event, f"[The skill `{event.name}` could not be delivered: {event.error_code}.]")
    if event.status == "failed":
        state.failed_reloads.add(event.name)
    elif event.skill and event.route != "role_preload":
        earlier = state.loaded.get(event.name)
        authorized = event.route in USER_ROUTES or bool(earlier and earlier.authorizes(event.skill))
        state.loaded[event.name] = Loaded(event.skill, authorized)


@_fold
def _reloads_requested(state: State, event: ev.ReloadsRequested) -> None:
    state.reloads_due = list(dict.fromkeys([*state.reloads_due, *event.names]))


@_fold
def _window_learned(state: State, event: ev.WindowLearned) -> None:
    state.learned_window = event if event.tokens else None
    state.just_compacted = False  # that was for a larger window


@_fold
def _results_left_out(state: State, event: ev.ResultsLeftOut) -> None:
    entries = list(state.context.entries)
    for at in unanswered_results(state.context):
        message = entries[at].message
        if isinstance(message, ToolMessage) and message.call_id in event.call_ids:
            entries[at] = entries[at].without_body(event.instead)
    state.context.rewrite(entries)


@_fold
def _skill_pinned(state: State, event: ev.SkillPinned) -> None:
    state.pinned = [name for name in state.pinned if name != event.name] + ([event.name] if event.pinned else [])


@_fold
def _model_replied(state: State, event: ev.ModelReplied) -> None:
    context = state.context
    if event.usage and event.prompt_digest:
        context.anchor = Anchor(event.prompt_digest, event.usage.input_tokens, len(context.entries))
        state.uncounted.clear()
    tally, calls = state.tally, event.message.calls
    _spend(state, event.usage)
    tally.steps, tally.stalled, tally.discarded = tally.steps + 1, tally.stalled + bool(calls), 0
    tally.replies += 1
    tally.cut_calls = tally.cut_calls + 1 if calls and event.stop == "length" else 0
    tally.achieved |= bool(event.message.text.strip()) and not calls
    state.notes_delivered += bool(state.undelivered_note)
    state.touched_files, state.undelivered_note = set(), ""
    if event.message.text or event.message.calls:
        context.add(ContextItem("reply", event.message, state.turns))
    state.open_calls = {call.id: OpenCall(call) for call in event.message.calls}
    state.unanswered.clear()
    _void_summaries(state)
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
    is_in_background = event.call_id and event.call_id not in state.open_calls
    if event.failed or is_in_background:  # neither says whether the turn is getting anywhere
        state.spent.add(event.usage)
        state.tally.spent.add(event.usage)
    else:
        _spend(state, event.usage)
    if event.is_step:
        state.tally.steps += 1
        if not event.call_id:
            state.tally.discarded += 1


@_fold
def _access_granted(state: State, event: ev.AccessGranted) -> None:
    state.grants.add(event.grant)


@_fold
def _access_revoked(state: State, event: ev.AccessRevoked) -> None:
    state.grants.discard(event.grant)


@_fold
def _mode_chosen(state: State, event: ev.ModeChosen) -> None:
    state.mode = event.mode


@_fold
def _plan_accepted(state: State, event: ev.PlanAccepted) -> None:
    state.plan_to_deliver = event.plan


@_fold
def _delegate_started(state: State, event: ev.DelegateStarted) -> None:
    state.open_calls[event.call_id].delegate = event.session_id


@_fold
def _job_started(state: State, event: ev.JobStarted) -> None:
    state.jobs[event.job_id] = (event, None)


@_fold
def _job_ended(state: State, event: ev.JobEnded) -> None:
    state.jobs[event.job_id] = (state.jobs[event.job_id][0], event)


@_fold
def _tool_finished(state: State, event: ev.ToolFinished) -> None:
    call, result = state.open_calls.pop(event.call_id).call, event.result
    message = ToolMessage(event.call_id, result.text, result.is_error, result.images)
    holds, files = held_by(event.carrier, result.text), tuple(result.seen)
    _add(state, ContextItem("result", message, state.turns, carrier=event.carrier, holds=holds, files=files))
    state.touched_files.update(files)
    state.seen_files |= seen_after(result, state.seen_files)
    state.awaiting_reply = True
    if state.tally.is_progress(call, result) or not result.is_error:
        state.failing_calls.clear()
    if result.is_error:
        state.failing_calls[call.name, call.arguments] += 1


@_fold
def _todos_set(state: State, event: ev.TodosSet) -> None:
    state.todos = event.todos


@_fold
def _note_pinned(state: State, event: ev.NotePinned) -> None:
    if event.by_user:
        state.user_note = event.note
    state.note = ev.NotePinned(state.note.note if event.by_user else event.note, event.generation)


@_fold
def _compaction_requested(state: State, event: ev.CompactionRequested) -> None:
    state.compactions[event.request_id] = event


@_fold
def _compaction_cancelled(state: State, event: ev.CompactionCancelled) -> None:
    del state.compactions[event.request_id]


@_fold
def _compaction_published(state: State, event: ev.CompactionPublished) -> None:
    summary = summary_item(state, event.summary, event.note, event.carried)
    for held in summary.holds:
        _enter(state, held.instruction)
    state.user_note, state.undelivered_note = "", event.note
    if state.told_planning:
        state.told_planning = None
    state.context.rewrite([summary, *(state.context.entries[position] for position in event.kept)])
    del state.compactions[event.request_id]
    state.note = ev.NotePinned("", state.note.generation)
    state.handoffs.append(event)
    _void_summaries(state)
    state.just_compacted = True
    state.said_this_cycle.clear()


@_fold
def _handoff_delivered(state: State, event: ev.HandoffDelivered) -> None:
    state.handoffs = [each for each in state.handoffs if each.request_id not in event.request_ids]


@_fold
def _rewind_started(state: State, event: ev.RewindStarted) -> None:
    state.rewinding = event.rewind


@_fold
def _rewound(state: State, event: ev.Rewound) -> None:
    """The conversation has been put back already: see `Store`."""
    state.rewinding = None
    for uri in event.restored:  # no file has this digest, so the model must read it before it writes
        state.seen_files.setdefault(uri, Seen("restored"))


@_fold
def _turn_finished(state: State, event: ev.TurnFinished) -> None:
    state.turn, state.last_turn = None, event
    _void_summaries(state)
    state.held = event.status == "interrupted" or bool(event.message)
    state.just_compacted = False
    state.awaiting_reply &= event.status == "failed"
    if not state.awaiting_reply:
        state.working_on.clear()
    for pending in state.inputs.values():
        pending.was_steering |= pending.lane == "steer"
        pending.lane = "queue"


def _void_summaries(state: State) -> None:
    """A request that is still pending keeps its selection, but its summary no longer covers what would be dropped."""
    state.compactions = {key: replace(request, summary="") for key, request in state.compactions.items()}


def _add(state: State, item: ContextItem) -> None:
    state.context.add(item)
    for held in item.holds:
        _enter(state, held.instruction)


def _enter(state: State, instruction: Instruction) -> None:
    state.instructions[instruction.kind, instruction.name] = instruction


def _spend(state: State, usage: Usage | None) -> None:
    state.spent.add(usage)
    state.tally.spent.add(usage)
    state.tally.wasted += 1
