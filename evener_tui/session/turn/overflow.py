"""What gives way when compaction is not enough: tool results, instructions that came with no input, then the input."""

from __future__ import annotations

from collections.abc import Sequence

from evener_tui.protocol import events as ev
from evener_tui.protocol.messages import ToolMessage
from evener_tui.session.compaction import reloads
from evener_tui.session.compaction.budget import Budget
from evener_tui.session.instructions import ledger
from evener_tui.session.store.context import unanswered_results
from evener_tui.session.store.state import State
from evener_tui.text import counted

_NO_ROOM = "[This result was left out: the window has no room for it. Ask for less at a time.]"
_WITHDRAWN = "[The user took this result out, because the server refused the request that held it.]"


def _gains(state: State, budget: Budget) -> dict[str, int]:
    """By call id, the tokens that leaving out each result of the latest calls would gain."""
    messages = (state.context.messages[at] for at in unanswered_results(state.context))
    least = budget.measure([ToolMessage("", _NO_ROOM)])
    return {each.call_id: budget.measure([each]) - least for each in messages if isinstance(each, ToolMessage)}


def results_left_out(state: State, budget: Budget, excess: int | None) -> list[ev.Event]:
    """Leaves out the largest, until `excess` tokens and the coming reloads have room; nothing if that cannot help.

    With no `excess`, as when only the server knows it, half of their tokens go.
    """
    gains = {call_id: gain for call_id, gain in _gains(state, budget).items() if gain > 0}
    if not gains or sum(gains.values()) < (excess or 0):
        return []
    coming = (state.instructions.get(("skill", name)) for name in reloads.coming(state))
    wanted = (excess or sum(gains.values()) // 2) + sum(each.tokens for each in coming if each)
    chosen = []
    for call_id in sorted(gains, key=lambda each: -gains[each]):
        chosen.append(call_id)
        if (wanted := wanted - gains[call_id]) <= 0:
            break
    said = f"The window has no room for {counted(len(chosen), 'tool result')}, so the model was told to ask for less."
    return [ev.ResultsLeftOut(tuple(chosen), _NO_ROOM), ev.Notice("results_left_out", said)]


def failure(state: State, budget: Budget, cause: str) -> list[ev.Event]:
    """Withdraws what could not be sent, so that the session stays usable. Steering goes alone, if there is any."""
    others = [each for each in _not_of_an_input(state) if each.instruction.tokens]
    if others and sum(each.instruction.tokens for each in others) >= budget.used() - budget.usable:
        largest = max(others, key=lambda each: each.instruction.tokens)
        return [ledger.failed(largest, "context_budget", "The window has no room for it beside your input.")]
    code, advice = "context_budget", "Try /compact, less input, or a larger model."
    if state.learned_window and state.learned_window.by_cutting and state.tally.discarded:
        code, advice = "prompt_cut", "Raise the server's context length and give it as --context-window, or send less."
        cause = "The server cut the prompt, so its answer was discarded."
    message = f"{cause} Nothing was cut to fit. {budget.explain()} {advice}"
    why = (
        "The server cut the request that held it."
        if code == "prompt_cut"
        else "The request that held it does not fit the window."
    )
    if steering := [each for each in state.unanswered.values() if each.steering]:
        return _withdrawn(state, steering, code, message, why)
    inputs = list(state.unanswered.values())
    theirs = ledger.owed_to(state, state.unanswered)
    skills = [ledger.failed(each, code, why) for each in state.owed_skills if each not in theirs]
    ending = ev.TurnFinished("failed", "" if inputs else message, code)
    return [*skills, *_withdrawn(state, inputs, code, message, why), ending]


def _not_of_an_input(state: State) -> list[ev.InstructionOutcome]:
    """The templates, notes, plans and folders' instructions that are owed."""
    theirs = ledger.owed_to(state, state.unanswered)
    owed = (each for each in state.obligations.values() if isinstance(each, ev.InstructionOutcome))
    return [each for each in owed if each not in theirs and each.instruction.lifetime != "permanent"]


def withdrawal(state: State) -> list[ev.Event]:
    """After a failed turn, takes out all that the server may be refusing: whatever no model has answered."""
    if state.turn or not state.awaiting_reply:
        return []
    messages = (state.context.messages[at] for at in unanswered_results(state.context))
    call_ids = tuple(each.call_id for each in messages if isinstance(each, ToolMessage) and each.text != _WITHDRAWN)
    said = ev.Notice("results_left_out", f"{counted(len(call_ids), 'tool result')} will not be sent again.")
    return [
        *([ev.ResultsLeftOut(call_ids, _WITHDRAWN), said] if call_ids else ()),
        *(ledger.failed(each, "withdrawn", "It was taken out with the input.") for each in _not_of_an_input(state)),
        *_withdrawn(
            state, list(state.unanswered.values()), "withdrawn", "You took it back.", "Its input was taken back."
        ),
    ]


def _withdrawn(state: State, inputs: Sequence[ev.InputAdmitted], code: str, message: str, why: str) -> list[ev.Event]:
    outcomes = [ledger.failed(each, code, why) for each in ledger.owed_to(state, (each.input_id for each in inputs))]
    return [*outcomes, *(ev.InputFailed(each.input_id, each.items, message, code, each.steering) for each in inputs)]
