"""What a client is told of a call that may not run: why, and the allow rules that would let it."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

from evener_tui.config.secrets import hide
from evener_tui.problem import Problem
from evener_tui.protocol.call_subject import as_called, call_subject
from evener_tui.protocol.events import CallDenied
from evener_tui.protocol.messages import ToolCall
from evener_tui.protocol.results import NEEDS_APPROVAL, Result
from evener_tui.rules.approvals import shown
from evener_tui.rules.decide import Verdict
from evener_tui.rules.effects import Effect, Reads, Runs, Writes
from evener_tui.rules.language.path_patterns import escaped_path
from evener_tui.rules.language.rule import OUTSIDE_RULE, Rule, parse_rule

Judge = Callable[[Sequence[Rule]], Verdict]  # the call's verdict, had these been given as --allow


def denial(call: ToolCall, effects: Sequence[Effect], refusal: Result, judge: Judge) -> CallDenied:
    """Blocks. A refusal with a `brief` is a rule's, a hook's or plan mode's; any other is the answer to a question."""
    approvals = () if refusal.brief else judge(()).approvals
    offered = [text for each in approvals for text in each.rules]
    allow = _allowing(offered, effects, judge) if approvals else ()
    reasons = () if allow else (refusal.brief, *(each.reason for each in approvals))
    reason = next(filter(None, reasons), NEEDS_APPROVAL)
    return CallDenied(as_called(call).name, hide(call_subject(call)), hide(reason), allow)


def _allowing(offered: list[str], effects: Sequence[Effect], judge: Judge) -> tuple[str, ...]:
    """Each is tried, so none is named that would not help, or that is not needed. Narrow rules are kept first."""
    candidates = dict.fromkeys((*offered, *_for_paths(effects), "Bash", OUTSIDE_RULE))
    rules = [rule for text in candidates if (rule := _usable(text))]
    if not judge(rules).allowed:
        return ()
    for rule in rules[::-1]:
        fewer = [each for each in rules if each is not rule]
        if judge(fewer).allowed:
            rules = fewer
    return tuple(each.text for each in rules)


def _for_paths(effects: Sequence[Effect]) -> Iterator[str]:
    """No question offers a rule for a protected path, or to write outside the project."""
    for effect in effects:
        if isinstance(effect, Runs):
            yield from _for_paths([*effect.redirects, *effect.shown])
        elif isinstance(effect, Reads | Writes):
            tool = "Edit" if isinstance(effect, Writes) else "Read"
            yield from (f"{tool}(/{escaped_path(shown(name))})" for name in (*effect.aliases, str(effect.path)))


def _usable(text: str) -> Rule | None:
    try:
        return parse_rule("allow", text, "--allow") if hide(text) == text else None
    except Problem:
        return None
