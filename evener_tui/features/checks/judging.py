"""From the calls that matched a check's rules to its verdict. Pure."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from evener_tui.protocol.checks import CallOutcome, Check, CheckVerdict
from evener_tui.text import one_line

_WANTED = {"passed": ("passed",), "failed": ("failed",), "any": ("passed", "failed", "ran")}
_NOUNS = {"Tests": "test", "CodeEdit": "code edit", "Edit": "edit"}


class Deed(NamedTuple):
    """A call, one part of a command, or one file that a command changed."""

    position: tuple[int, int]  # in the journal, and then among the parts of its command
    label: str
    matches: Mapping[str, CallOutcome]  # by rule
    output_of: Mapping[str, CallOutcome] = {}  # for such a file: the `matches` of the part that made it

    def went(self, rules: Sequence[str], *outcomes: str) -> bool:
        return self.touches(rules) and any(self.matches.get(rule) in outcomes for rule in rules)

    def ran(self, rules: Sequence[str]) -> bool:
        return self.went(rules, "passed", "failed", "ran")

    def touches(self, rules: Sequence[str]) -> bool:
        return not self.matches.keys().isdisjoint(rules)


def anchors(check: Check, rules: Sequence[str], deeds: Sequence[Deed]) -> list[Deed]:
    """For `after` and `before`. What the `did` call itself wrote, such as a report, is none."""
    if not rules:
        return []
    return [each for each in deeds if each.ran(rules) and each.output_of.keys().isdisjoint(check.did)]


def verdict_on(check: Check, deeds: Sequence[Deed]) -> CheckVerdict:
    """`deeds` are in order."""
    if check.never:
        if found := next((each for each in deeds if each.ran(check.never)), None):
            return CheckVerdict(check.quote, "unmet", one_line(found.label, 80), found.label)
        return CheckVerdict(check.quote, "met", "no call did")
    later, earlier = anchors(check, check.after, deeds)[-1:], anchors(check, check.before, deeds)[:1]
    for rules, anchor in ((check.after, later), (check.before, earlier)):
        if rules and not anchor:
            return CheckVerdict(check.quote, "not_applicable", f"there was no {_noun(rules)}")
    in_time = [
        each
        for each in deeds
        if each.touches(check.did)
        and all(each.position >= anchor.position for anchor in later)
        and all(each.position < anchor.position for anchor in earlier)
    ]
    if good := [each for each in in_time if each.went(check.did, *_WANTED[check.result])]:
        return CheckVerdict(check.quote, "met", call=good[-1].label)
    when = [f"after the last {_noun(check.after)}"] if later else []
    if earlier:
        when.append(f"before the first {_noun(check.before)}")
    seen = f"{_not_done(check)} {' and '.join(when)}".strip()
    behind = [*earlier, *later, *in_time][-1:]
    return CheckVerdict(check.quote, "unmet" if when else "pending", seen, behind[0].label if behind else "")


def _noun(rules: Sequence[str]) -> str:
    return " or ".join(_NOUNS.get(rule) or _subject(rule) for rule in rules[:2]) + (" …" if rules[2:] else "")


def _subject(rule: str) -> str:
    name, _, inside = rule.removesuffix(")").partition("(")
    if name in ("Bash", "shell") and inside:
        return f"`{inside.removesuffix(' *').removesuffix(':*')}`"
    return f"{name.lower()} of {'/'.join(inside.split('/')[-2:])}" if inside and name in ("Read", "Edit") else rule


def _not_done(check: Check) -> str:
    if not check.did[0].startswith(("Tests", "Bash", "shell")):
        return f"no {_noun(check.did)}"
    worked = "passed" if check.did[0] == "Tests" else "succeeded"
    went = {"any": "ran", "passed": worked, "failed": "failed"}[check.result]
    return f"no {_noun(check.did)} {went}"
