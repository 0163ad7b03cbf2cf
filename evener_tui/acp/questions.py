"""A session's questions in an editor: as permission requests, or in the thread for the next prompt to answer."""

from __future__ import annotations

from typing import Any, NamedTuple

from evener_tui.acp.content import as_text, diff_content, exactly, markdown_content
from evener_tui.acp.rpc import Json
from evener_tui.protocol import reports
from evener_tui.text import short_number
from evener_tui.view.approvals import WAYS_ON, allowances, ask_title, offered_rules, who_asks
from evener_tui.view.transcript.export import fenced


class PermissionRequest(NamedTuple):
    call: Json
    allowing: list[tuple[str, str, reports.Answer]]  # each with its kind and its name
    refusing: str
    refusal: reports.Answer | None  # none: the turn is stopped

    def options(self) -> list[Json]:
        named = [*((kind, name) for kind, name, _ in self.allowing), ("reject_once", self.refusing)]
        return [{"optionId": f"{kind}-{at}", "kind": kind, "name": name} for at, (kind, name) in enumerate(named)]

    def answer(self, result: Any) -> reports.Answer | None:
        """Anything but the choice of an option that allows is the refusal."""
        for option, (_, _, answer) in zip(self.options(), self.allowing, strict=False):
            match result:
                case {"outcome": {"outcome": "selected", "optionId": chosen}} if chosen == option["optionId"]:
                    return answer
        return self.refusal


def permission_request(question: reports.Question, cwd: str) -> PermissionRequest:
    if isinstance(question, reports.ApprovalQuestion):
        return _approval(question, cwd)
    if isinstance(question, reports.PlanQuestion):
        call = {"title": "Go ahead with this plan?", "kind": "switch_mode", "content": markdown_content(question.plan)}
        # Strictest first, since a client that approves everything takes the first.
        ways: list[tuple[str, str, reports.Answer]] = [
            ("allow_once" if mode == "ask" else "allow_always", WAYS_ON[mode][1], reports.PlanAnswer(mode))
            for mode in question.modes
        ]
        return PermissionRequest(call, ways, "Keep planning", reports.PlanAnswer(None))
    assert isinstance(question, reports.CompactionQuestion)
    fill = f"The context holds {short_number(question.plan.tokens_now)} of {short_number(question.plan.window)} tokens."
    reloads = f"The model would reload: {', '.join(question.plan.selection or ()) or 'no skills'}. Pinned ones stay."
    call = {"title": "Compact now?", "kind": "other", "content": markdown_content(as_text(f"{fill}\n{reloads}"))}
    return PermissionRequest(call, [("allow_once", "Compact", reports.CompactionChoice())], "Stop the turn", None)


def _approval(question: reports.ApprovalQuestion, cwd: str) -> PermissionRequest:
    approval, rules = question.approval, offered_rules(question.approval)
    title = exactly(f"{who_asks(question)}: {approval.title}" if question.asker else approval.title)
    call: Json
    if approval.kind == "diff":
        call = {"title": title, "kind": "edit", "content": diff_content(approval.body, cwd, exact=True)}
    else:
        # Some clients show only the title. And some approve a `read` unasked, though this one needs the user.
        is_command = approval.kind == "command"
        body = "\n".join(map(exactly, approval.body.split("\n") if is_command else [approval.body]))
        call = {
            "title": f"{title} {exactly(approval.body)}",
            "kind": "execute" if is_command else "other",
            "content": markdown_content(fenced(body)),
            "rawInput": {approval.kind: body},  # a hook may have changed the model's
        }
    named = f" ({', '.join(map(exactly, rules))})"
    call["content"] += markdown_content(as_text(approval.reason))
    allowing: list[tuple[str, str, reports.Answer]] = [
        (
            "allow_once" if answer.decision == "once" else "allow_always",
            exactly(name) + (named if answer.rules else ""),
            answer,
        )
        for _, name, answer in allowances(approval, rules)
    ]
    return PermissionRequest(call, allowing, "Deny", reports.ApprovalAnswer("deny"))


def asked_in_thread(question: reports.AskQuestion) -> str:
    """As a permission request it would be answered by a client that approves everything, and could take no words."""
    paragraphs = [f"**{as_text(ask_title(question))}:**"]
    for query in question.queries:
        options = (": ".join(filter(None, (each.label, each.description))) for each in query.options)
        paragraphs += [as_text(query.text), "\n".join(f"- {as_text(each)}" for each in options)]
    return "\n\n".join(filter(None, [*paragraphs, "*Your next message is the answer. /continue goes on without one.*"]))
