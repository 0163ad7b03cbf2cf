"""What an approval offers to remember, and what is kept when the user takes the offer."""

from __future__ import annotations

from pathlib import Path

from evener_tui.config.keys import holds_key
from evener_tui.problem import Problem
from evener_tui.protocol import events as ev
from evener_tui.protocol.permissions import RuleChoice
from evener_tui.protocol.results import Approval
from evener_tui.rules.allowances import OUTSIDE_GRANT
from evener_tui.rules.language.rule import READ_ONLY_RULE, parse_rule
from evener_tui.rules.rule_lists import RULE_GRANT
from evener_tui.rules.saved_rules import change_saved_rules

_MOST_RULES = 100


def chosen_rules(approval: Approval, choice: RuleChoice) -> tuple[str, ...]:
    """Raises `Problem` if the answer cannot be taken. The question then stays open, for the user to correct it."""
    if len(choice.rules) > _MOST_RULES:
        raise Problem(f"One answer can hold {_MOST_RULES} rules at most.")
    if (choice.rules and not approval.rules) or (choice.read_only and not approval.offers_read_only):
        raise Problem("No such rule would spare this question. Allow the call once, or deny it.")
    if any(map(holds_key, choice.rules)):
        raise Problem("A rule cannot hold a provider's key. Put * in its place.")
    rules = [parse_rule("allow", text, "Your answer") for text in choice.rules]
    offered = {parse_rule("allow", text, "").kind for text in approval.rules}
    offered |= {"command", "read-only"} if approval.kind == "command" else set()
    leaves = approval.grant.startswith(OUTSIDE_GRANT)
    if stray := next((rule for rule in rules if rule.kind not in offered or rule.is_outside != leaves), None):
        raise Problem(f"{stray.text} is not about this kind of call. Write a rule like {approval.rules[0]}.")
    texts = (*(rule.text for rule in rules), *([READ_ONLY_RULE] if choice.read_only else []))
    if choice.always and not texts:
        raise Problem("Only a rule can be kept for the project. Give one, or allow the call for this session.")
    return texts


def remember(approval: Approval, choice: RuleChoice, project: Path) -> list[ev.Event]:
    """Saves the rules that are for the project. Returns the events for all that lasts only for the session."""
    texts = chosen_rules(approval, choice)
    if not texts:
        return [ev.AccessGranted(approval.grant)] if approval.grant else []
    for_session: list[ev.Event] = [ev.AccessGranted(RULE_GRANT + text) for text in texts]
    if not choice.always:
        return for_session
    try:
        change_saved_rules(project, add=texts)
    except Problem as error:
        return [*for_session, ev.Notice("rule_not_saved", f"{error} The rule holds for this session only.")]
    return []
