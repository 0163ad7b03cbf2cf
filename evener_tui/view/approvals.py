"""What an approval shows of the thing that it asks about: all of it, and exactly."""

from __future__ import annotations

from collections.abc import Sequence

from evener_tui.protocol.reports import ApprovalQuestion, AskQuestion
from evener_tui.protocol.results import Approval
from evener_tui.view.diffs import FILE_NAMES, whole_diff
from evener_tui.view.parts import Part, exact
from evener_tui.view.styled import Line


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
