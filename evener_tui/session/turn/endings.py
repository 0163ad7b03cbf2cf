"""When a turn must stop, although the model would go on."""

from __future__ import annotations

from evener_tui.protocol import events as ev
from evener_tui.session.store.state import State

REPEAT_LIMIT = 4  # of one call that fails in the same way
_NUDGE_AFTER, _STOP_AFTER = 6, 12  # replies in a row that make no progress
_CUT_CALLS_LIMIT = 3
_NUDGE = (
    "[Your last calls failed, or only repeated results that you already had. Change your approach, or stop and tell "
    "the user what is in the way. If this goes on, the turn is ended.]"
)


def ending(state: State) -> ev.TurnFinished:
    """For a turn in which the model has nothing more to do."""
    if state.tally.refused:
        return ev.TurnFinished("failed", "The model or its provider refused to answer this.", "refusal")
    return ev.TurnFinished("completed")


def when_stuck(state: State) -> list[ev.Event]:
    """A nudge or the end, for a turn that is getting nowhere; otherwise nothing."""
    tally = state.tally
    if tally.cut_calls >= _CUT_CALLS_LIMIT:
        why = f"{tally.cut_calls} tool calls in a row were cut by the model's output limit. Ask for smaller pieces."
        return [ev.TurnFinished("failed", f"Stopped: {why}", "output_limit")]
    for (name, _), times in state.failing_calls.items():
        if times >= REPEAT_LIMIT:
            why = f"the model made the same failing {name} call {times} times. Tell it what to do instead."
            return [ev.TurnFinished("failed", f"Stopped: {why}", "repeated_failure")]
    if tally.stalled >= _STOP_AFTER:
        why = f"for {tally.stalled} steps the model's calls failed or repeated themselves. Tell it what to do instead."
        return [ev.TurnFinished("failed", f"Stopped: {why}", "no_progress")]
    if tally.stalled >= _NUDGE_AFTER and not tally.nudged:
        told = ev.Notice("no_progress", "The model was told that its calls are getting nowhere.", "info")
        return [ev.ContextAdded("notice", _NUDGE), told]
    return []
