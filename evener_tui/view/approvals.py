"""What a question shows of the thing that it asks about, which is all of it and exactly; and the answers on offer."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from evener_tui.protocol.reports import ApprovalAnswer, ApprovalQuestion, AskQuestion
from evener_tui.protocol.results import Approval
from evener_tui.rules.language.rule import READ_ONLY_RULE
from evener_tui.view.diffs import FILE_NAMES, whole_diff
from evener_tui.view.parts import Part, exact
from evener_tui.view.styled import Line

WAYS_ON = {  # after a plan: the key and the label for each mode
    "ask": ("y", "Go ahead, asking before each edit and command"),
    "accept-edits": ("e", "Go ahead, accepting edits"),
    "auto": ("o", "Go ahead in auto, with commands in the sandbox"),
    "allow-all": ("a", "Go ahead, allowing everything"),
}


def approval_parts(approval: Approval, lead: Line) -> Sequence[Part]:
    body = approval.body
    if approval.kind == "diff":
        names = FILE_NAMES.match(body)
        return whole_diff(body[names.end() :] if names and names[1] in approval.title else body, lead)
    first, rest = (*lead, ("│ ", "muted")), (*lead, ("↪ ", "muted"))
    lines = body.split("\n") if approval.kind == "command" else [body]  # in a path, a newline is marked
    return [part for line in lines for part in exact(line, "code", first, rest)]


def who_asks(question: ApprovalQuestion | AskQuestion) -> str:
    """Nothing, unless it is a delegate."""
    task = f" ({question.task})" if question.task else ""
    return f"The delegate {question.asker}{task} asks" if question.asker else ""


def ask_title(question: AskQuestion) -> str:
    return f"The MCP server {question.server} asks" if question.server else who_asks(question) or "The model asks"


def offered_rules(approval: Approval) -> tuple[str, ...]:
    """For a command that only reads, the read-only set: a rule for its exact words would hardly be met again."""
    return (READ_ONLY_RULE,) if approval.offers_read_only else approval.rules


def allowances(approval: Approval, rules: tuple[str, ...]) -> list[tuple[str, str, ApprovalAnswer]]:
    """Once, for the session and always, each with its key and label. `rules` are as the user left them."""
    named = "by these rules" if len(rules) > 1 else "by this rule"
    by_rules = partial(ApprovalAnswer, "session", rules=rules)
    if rules == (READ_ONLY_RULE,) and approval.offers_read_only:
        named = "read-only commands (git diff, ls, grep…)"
        by_rules = partial(ApprovalAnswer, "session", read_only=True)

    answers = [("y", "Allow once", ApprovalAnswer("once"))]
    # Otherwise the session goes by the grant. That is the wider of the two for a file, and the narrower for a command.
    is_edited = rules != offered_rules(approval)
    if rules and (is_edited or (approval.grant.startswith("shell:") and not approval.reason)):
        answers.append(("a", f"Allow {named} for this session", by_rules()))
    elif approval.grant:
        answers.append(("a", f"Allow {approval.grant_label} for this session", ApprovalAnswer("session")))
    if rules:
        answers.append(("p", f"Allow {named} always in this project", by_rules(always=True)))
    return answers
