"""A receipt for a skill's checks. It speaks only of the checks, never of the skill as a whole."""

from __future__ import annotations

from collections import Counter

from evener_tui.protocol import events as ev
from evener_tui.protocol.checks import CheckVerdict
from evener_tui.view.styled import Line

_MARKS = {
    "met": ("✓ ", "good"),
    "unmet": ("✗ ", "error"),
    "pending": ("○ ", "muted"),
    "not_applicable": ("- ", "muted"),
}


def summary(event: ev.SkillChecked) -> Line:
    name = (event.name + (", in a delegate" if event.delegate else ""), "bold")
    if event.problem:
        return ("! ", "bold warning"), name, (f": its checks could not be read. {event.problem}", "")
    counts = Counter(each.status for each in event.checks)
    applying = len(event.checks) - counts["not_applicable"]
    if not applying:
        return ("· ", "muted"), name, (": no check applies so far", "muted")
    mark = ("! ", "bold warning") if counts["unmet"] else ("· ", "muted") if counts["pending"] else ("✓ ", "good")
    rest = {"pending": counts["pending"], "did not apply": counts["not_applicable"]}
    said = f": {counts['met']} of {applying} {'check' if applying == 1 else 'checks'} met"
    return mark, name, (said, ""), *((f" · {count} {what}", "muted") for what, count in rest.items() if count)


def rows(event: ev.SkillChecked, *, opened: bool) -> list[Line]:
    """What is not met; or every check, each with the call behind it."""
    lines: list[Line] = []
    for each in event.checks:
        if opened or each.status in ("unmet", "pending"):
            lines.append(_row(each))
        if opened and each.call and each.call != each.seen:
            lines.append((("  ", ""), (each.call, "code")))
    return lines


def _row(verdict: CheckVerdict) -> Line:
    return _MARKS[verdict.status], (f"“{verdict.quote}”", ""), (verdict.seen and f" · {verdict.seen}", "muted")
