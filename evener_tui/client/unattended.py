"""Answering a session's questions when nobody is there."""

from __future__ import annotations

from evener_tui.protocol.reports import (
    Answer,
    ApprovalAnswer,
    ApprovalQuestion,
    AskAnswer,
    AskQuestion,
    CompactionChoice,
    PlanAnswer,
    PlanQuestion,
    Question,
)

_DENIAL = "Nobody can approve it in this run: the user would have to pass --allow RULE or a wider --permissions."


def unattended(question: Question) -> Answer:
    if isinstance(question, AskQuestion):
        return AskAnswer(unattended=True)
    if isinstance(question, PlanQuestion):
        return PlanAnswer(None, "Nobody can accept it in this run. Give the whole plan as your final answer.")
    return ApprovalAnswer("deny", _DENIAL) if isinstance(question, ApprovalQuestion) else CompactionChoice()
