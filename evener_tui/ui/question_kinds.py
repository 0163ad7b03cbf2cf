"""Each kind of question that a session asks: what it shows, and what the keys outside its dialog answer."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import assert_never

from evener_tui.protocol.hooks import IGNORING_FAILURES
from evener_tui.protocol.reports import (
    Answer,
    ApprovalAnswer,
    ApprovalQuestion,
    AskAnswer,
    AskQuestion,
    CompactionChoice,
    CompactionQuestion,
    PlanAnswer,
    PlanQuestion,
    Question,
    Response,
)
from evener_tui.text import short_number
from evener_tui.view.approvals import approval_parts, ask_title, offered_rules, who_asks
from evener_tui.view.parts import INDENT, Part, Text
from evener_tui.widgets.dialog import Dialog, Field

# Takes the answer, and the user's own words in it, which return to the composer if it cannot be delivered.
Answered = Callable[[Answer, str], None]
_LONGEST_BESIDE = 300


class QuestionKind:
    """By default a question can be answered only in its dialog."""

    headline: str
    body: Sequence[Part] = ()
    beside = ""  # `body` as one line, to show on the headline's row if it fits
    remark = ""  # under it, and not a part of what is asked about
    choices = "more choices"  # what its dialog adds to the allowance
    numbers: Sequence[str] = ()  # of the options that its dialog would show first
    denying = "denies with it"
    denied = "Denied"
    allowance: Answer | None = None  # what Enter answers, once all of the question has been in sight for the pause
    denial: Callable[[str], Answer] | None = None  # what Ctrl+S answers, given the draft as the reason

    def dialog(self, answered: Answered) -> Dialog:
        """Closing it without calling `answered` leaves the question open."""
        raise NotImplementedError


class _Approval(QuestionKind):
    def __init__(self, question: ApprovalQuestion) -> None:
        approval, self._question = question.approval, question
        asker = f"{who_asks(question)}: " if question.asker else ""
        title = approval.title.removesuffix("?")
        self.headline = asker + (title.removesuffix(" this command") if approval.kind == "command" else title)
        self.body = approval_parts(approval, INDENT)
        if approval.kind != "diff" and "\n" not in approval.body and len(approval.body) <= _LONGEST_BESIDE:
            self.beside = approval.body
        self.remark = approval.reason
        if approval.rules or approval.offers_read_only:
            self.choices = "choices, such as always allow"
        elif approval.grant.startswith(IGNORING_FAILURES):
            self.choices = "choices, such as ignore its failures"
        self._rules: list[Field] = []
        self.allowance = ApprovalAnswer("once")
        self.denial = lambda reason: ApprovalAnswer("deny", reason)

    def dialog(self, answered: Answered) -> Dialog:
        from evener_tui.widgets.approval import ApprovalDialog

        self._rules = self._rules or [Field(rule) for rule in offered_rules(self._question.approval)]
        return ApprovalDialog(self._question, self._rules, lambda answer: answered(answer, answer.message))


class _CompactionKind(QuestionKind):
    def __init__(self, question: CompactionQuestion) -> None:
        from evener_tui.widgets.reload_dialog import title_of

        self._plan = plan = question.plan
        self.headline = title_of(plan)
        fill = f"The context holds {short_number(plan.tokens_now)} of {short_number(plan.window)} tokens."
        self.body = [Text(((f"{fill} The turn waits for your choice.", ""),), INDENT)]

    def dialog(self, answered: Answered) -> Dialog:
        from evener_tui.widgets.reload_dialog import ReloadDialog

        def done(choice: CompactionChoice | None) -> None:
            if choice is not None:
                answered(choice, choice.note or "")

        return ReloadDialog(self._plan, done)


class _Plan(QuestionKind):
    denying = "keeps planning with it"

    def __init__(self, question: PlanQuestion) -> None:
        from evener_tui.widgets.plan_dialog import PlanDialog, plan_parts

        self._question = question
        self.headline, self.body = PlanDialog.title, plan_parts(question.plan)
        self.denial = lambda reason: PlanAnswer(None, reason)

    def dialog(self, answered: Answered) -> Dialog:
        from evener_tui.widgets.plan_dialog import PlanDialog

        return PlanDialog(self._question, lambda answer: answered(answer, answer.message))


class _Ask(QuestionKind):
    denying = "answers with it"
    denied = "Answered"

    def __init__(self, question: AskQuestion) -> None:
        from evener_tui.widgets.ask_dialog import query_parts

        self._question, count = question, len(question.queries)
        self._responses: list[Response] = []
        self.headline = ask_title(question) + (f" {count} questions" if count > 1 else "")
        self.body = [part for query in question.queries for part in query_parts(query)]
        self.denial = lambda words: AskAnswer(tuple(self._responses), words)
        if count == 1:
            self.numbers = tuple("123456789"[: len(question.queries[0].options)])

    def dialog(self, answered: Answered) -> Dialog:
        from evener_tui.widgets.ask_dialog import AskDialog

        def done(answer: AskAnswer) -> None:
            answered(answer, "\n".join(filter(None, [*(each.text for each in answer.responses), answer.message])))

        return AskDialog(self._question, self._responses, done)


def kind_of(question: Question) -> QuestionKind:
    match question:
        case ApprovalQuestion():
            return _Approval(question)
        case CompactionQuestion():
            return _CompactionKind(question)
        case PlanQuestion():
            return _Plan(question)
        case AskQuestion():
            return _Ask(question)
    assert_never(question)
