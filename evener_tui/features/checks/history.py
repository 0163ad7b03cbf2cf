"""How often each check was met in the stored sessions. Only the lines that hold a verdict are decoded."""

from __future__ import annotations

from collections import Counter
from contextlib import suppress

import msgspec

from evener_tui.extensions.environment.loading import Environment
from evener_tui.features.checks.loading import checks_of
from evener_tui.protocol.checks import CheckHistory, CheckVerdict
from evener_tui.session.store.skill_uses import lines_with


class _Verdict(msgspec.Struct):
    type: str
    skill: object = None
    checks: tuple[CheckVerdict, ...] = ()


def check_histories(environment: Environment) -> dict[str, tuple[CheckHistory, ...]]:
    """By the name of each skill that has checks now. A session counts once, with its last verdict. Blocks."""
    loaded = [checks_of(skill.source, environment) for skill in environment.catalog.skills.values()]
    last: dict[tuple[str, str], tuple[int, _Verdict]] = {}
    for session_id, line in lines_with("skill_checked") if any(each.checks for each in loaded) else ():
        with suppress(ValueError):  # a damaged journal is reported when it is opened
            for each in msgspec.json.decode(line, type=list[_Verdict]):
                if each.type == "skill_checked":
                    last[session_id, str(each.skill)] = (hash(line), each)
    once = {(line, skill): verdict for (_, skill), (line, verdict) in last.items()}  # a fork repeats its original's
    counts = Counter(
        (skill, each.quote, each.status) for (_, skill), verdict in once.items() for each in verdict.checks
    )

    def history(skill: str, quote: str) -> CheckHistory:
        met = counts[skill, quote, "met"]
        return CheckHistory(quote, met, met + counts[skill, quote, "unmet"] + counts[skill, quote, "pending"])

    return {
        each.name: tuple(history(each.skill, check.quote) for check in each.checks) for each in loaded if each.checks
    }
