"""When a turn must stop, although the model would go on."""

from __future__ import annotations

from evener_tui.protocol import events as ev
from evener_tui.session.configuration import Configuration
from evener_tui.session.store.state import State
from evener_tui.text import counted

_REPEAT_LIMIT = 4  # of one call that fails in the same way
_NUDGE_AFTER, _STOP_AFTER = 6, 12  # requests since the last progress
_CUT_CALLS_LIMIT = 3
_DELEGATE_STEPS = 100  # unless its role has a `maxTurns`
_LAST_STEP = "[This is your last step. Call no more tools: report what you have found, and what is left to do.]"
_NUDGE = (
    "[Your last calls failed, or only repeated results that you already had. Change your approach, or stop and tell "
    "the user what is in the way. If this goes on, the turn is ended.]"
)


def at_limit(state: State, config: Configuration) -> ev.TurnFinished | None:
    """Asked before each request, a delegate's too, with the state of the session itself."""
    settings, tally = config.environment.settings, state.tally
    if (trial := config.options.trial) and trial.kind == "trigger" and trial.skill in state.context.present:
        return ev.TurnFinished("completed")
    if settings.max_steps and tally.steps >= settings.max_steps:
        return ev.TurnFinished(
            "failed", f"Stopped at the limit of {counted(settings.max_steps, 'step')}.", "step_limit"
        )
    if settings.max_cost and (tally.spent.unpriced or not config.model.info.priced):
        why = "the cost of a request is not known, so the limit on cost cannot be kept."
        return ev.TurnFinished("failed", f"Stopped: {why}", "cost_limit")
    if settings.max_cost and tally.spent.usd >= settings.max_cost:
        why = f"this turn has cost ${tally.spent.usd:.4g}, and its limit is ${settings.max_cost:g}."
        return ev.TurnFinished("failed", f"Stopped: {why}", "cost_limit")
    return None


def when_stuck(state: State) -> list[ev.Event]:
    """A nudge or the end, for a turn that is getting nowhere or a delegate that has had its steps."""
    tally = state.tally
    if state.role and tally.steps >= (limit := state.role.max_steps or _DELEGATE_STEPS):
        return [ev.TurnFinished("failed", f"It stopped at its limit of {counted(limit, 'step')}.", "step_limit")]
    subject = f"last step of turn {state.turns}"
    if state.role and tally.steps and tally.steps == limit - 1 and subject not in state.told:
        told = ev.Notice("last_step", "The delegate was asked for its report.", "info", subject=subject)
        return [ev.ContextAdded("notice", _LAST_STEP), told]
    if tally.cut_calls >= _CUT_CALLS_LIMIT:
        why = f"{tally.cut_calls} tool calls in a row were cut by the model's output limit. Ask for smaller pieces."
        return [ev.TurnFinished("failed", f"Stopped: {why}", "output_limit")]
    for (name, _), times in state.failing_calls.items():
        if times >= _REPEAT_LIMIT:
            why = f"the model made the same failing {name} call {times} times. Tell it what to do instead."
            return [ev.TurnFinished("failed", f"Stopped: {why}", "repeated_failure")]
    if tally.stalled >= 2 and tally.wasted >= _STOP_AFTER:
        why = f"for {tally.wasted} steps the model's calls failed or repeated themselves. Tell it what to do instead."
        return [ev.TurnFinished("failed", f"Stopped: {why}", "no_progress")]
    if not tally.nudged and (
        (tally.stalled and tally.wasted >= _NUDGE_AFTER) or _REPEAT_LIMIT - 1 in state.failing_calls.values()
    ):
        told = ev.Notice("no_progress", "The model was told that its calls are getting nowhere.", "info")
        return [ev.ContextAdded("notice", _NUDGE), told]
    return []
