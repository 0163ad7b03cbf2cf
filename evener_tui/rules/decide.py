"""The one place that decides whether a call runs, asks or is refused.

In order: a deny rule refuses; plan mode refuses a write; an ask rule or a hook asks; the mode, a grant, an allow rule
or a hook lets it run; all else asks.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import Literal

from msgspec import Struct

from evener_tui.config.options import Permissions
from evener_tui.protocol.results import DENIED_BY, Approval, Result
from evener_tui.rules.allowances import allowance, is_protected, leaves_sandbox
from evener_tui.rules.approvals import approval_for, every_time, shown
from evener_tui.rules.effects import Effect, Invokes, Runs, Writes
from evener_tui.rules.language.rule import Rule
from evener_tui.rules.rule_lists import Rules

_PLANNING = Result(
    "Refused: plan mode allows no changes. Go on reading, then present your plan for the user to accept.",
    is_error=True,
    brief="refused in plan mode",
)


_WAY_ROUND = (
    "The command may show what {file} holds. Name the other files, or exclude that one; the grep tool leaves it out "
    "by itself. Run a git query with common flags only, and apart from commands that change the repository."
)


class Opinion(Struct, frozen=True):
    action: Literal["allow", "ask"]
    words: str  # the hook's name if it allows; otherwise the reason to give


class Verdict(Struct, frozen=True):
    approvals: tuple[Approval, ...] = ()  # the call runs once the user has given each
    refusal: Result | None = None  # the call does not run, and this is its result
    rules: tuple[Rule, ...] = ()  # the allow rules that it needed
    hook: str = ""  # the one that allowed it, if that was needed

    @property
    def allowed(self) -> bool:
        return not self.approvals and self.refusal is None

    @property
    def allowed_by(self) -> str:
        """For the call's row: "rule pytest *"."""
        labels = [*(rule.label for rule in self.rules), *([f"hook {self.hook}"] if self.hook else [])]
        return ", ".join(dict.fromkeys(labels)) if self.allowed else ""


def decide(
    effects: Iterable[Effect], rules: Rules, mode: Permissions, tool: str = "", hook: Opinion | None = None
) -> Verdict:
    """`tool` is the tool's name, for the rules that are about all its calls."""
    effects = tuple(effects) or (Invokes("tool", tool),)
    if rule := rules.deny.on_tool(tool) or next(filter(None, map(rules.deny.restricting, effects)), None):
        return _denial(rule, rules, "Do not try another way to do the same; tell the user if you need it.")
    if found := next(filter(None, map(rules.deny.on_shown, effects)), None):
        return _denial(found[0], rules, _WAY_ROUND.format(file=shown(found[1])))
    if mode == "plan" and any(map(_writes, effects)):
        return Verdict(refusal=_PLANNING)
    approvals: list[Approval] = []
    used: list[Rule] = []
    by_hook = ""
    for effect in effects:
        if reason := _why_it_must_ask(effect, rules, tool) or (hook.words if hook and hook.action == "ask" else ""):
            approvals.append(every_time(effect, approval_for(effect, rules, mode), reason))
        elif allowed := allowance(effect, rules, mode):
            used += allowed.rules
        elif hook and mode != "plan" and not _writes_protected(effect, rules) and not leaves_sandbox(effect, mode):
            by_hook = hook.words
        else:
            approvals.append(approval_for(effect, rules, mode))
    return Verdict(tuple(approvals), rules=tuple(used), hook=by_hook)


def _denial(rule: Rule, rules: Rules, advice: str) -> Verdict:
    source = rule.source.removeprefix(f"{rules.project}/")
    brief = f"{DENIED_BY}{rule.text} ({source})"
    return Verdict(refusal=Result(f"Denied by {rule}. {advice}", is_error=True, brief=brief))


def _writes(effect: Effect) -> bool:
    return any(map(_writes, effect.redirects)) if isinstance(effect, Runs) else isinstance(effect, Writes)


def _writes_protected(effect: Effect, rules: Rules) -> bool:
    if isinstance(effect, Runs):
        return any(_writes_protected(each, rules) for each in effect.redirects)
    return isinstance(effect, Writes) and is_protected(effect.path, rules)


def _why_it_must_ask(effect: Effect, rules: Rules, tool: str) -> str:
    if rule := rules.ask.on_tool(tool) or rules.ask.restricting(effect):
        return f"It asks each time, because of {rule}."
    if found := rules.ask.on_shown(effect):
        return f"It may show {shown(found[1])}, so it asks each time, because of {found[0]}."
    if (
        isinstance(effect, Runs)
        and effect.cut_short
        and (rules.deny.looks_into_commands or rules.ask.looks_into_commands)
    ):
        return "It is too large to be checked against the deny and ask rules."
    return ""
