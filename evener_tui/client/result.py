"""What came of a script's turn, as `run --result` writes it, `schema` describes it and the Python API returns it.

It is public: a field is never renamed or removed.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Literal

from msgspec import Struct

from evener_tui.protocol import events as ev
from evener_tui.protocol.checks import CheckStatus


class TokenUsage(Struct, frozen=True):
    input_tokens: int = 0  # with the cached ones
    output_tokens: int = 0
    cached_tokens: int = 0
    cache_write_tokens: int = 0


class DeniedCall(Struct, frozen=True):
    tool: str
    subject: str  # its command, path or address
    reason: str
    allow: tuple[str, ...]  # the --allow rules that together permit it; none if no rule would


class ResultReceipt(Struct, frozen=True):
    kind: str
    name: str
    status: Literal["pending", "already_present", "delivered", "failed"]
    whole: bool  # it reached the model, with nothing cut, hidden or in doubt
    message: str  # why not


class ResultCheck(Struct, frozen=True):
    skill: str
    quote: str  # empty if the skill's checks could not be read, which counts as unmet
    status: CheckStatus
    seen: str


class RunResult(Struct, frozen=True, tag="result"):
    """What came of one run, or of one turn of a `Session`."""

    status: Literal["completed", "failed", "interrupted"]
    error_code: str | None
    message: str  # why it failed
    answer: str
    output: Any  # the answer as a value, if it is valid by the output schema
    session_id: str | None  # none if nothing was stored
    cost_usd: float | None  # none if a request had no price
    usage: TokenUsage
    steps: int
    seconds: float
    denied: tuple[DeniedCall, ...]
    files_changed: tuple[str, ...]  # from the project's root
    receipts: tuple[ResultReceipt, ...]
    checks: tuple[ResultCheck, ...]


def result_of(
    events: Sequence[ev.Event | ev.Live],
    ending: ev.TurnFinished,
    seconds: float,
    session_id: str | None = None,
    files_changed: Sequence[str] = (),
) -> RunResult:
    answer, output = "", None
    requests: list[ev.ModelReplied | ev.UsageRecorded] = []
    denied: list[DeniedCall] = []
    outcomes: dict[str, ev.Outcome] = {}
    checked: dict[tuple[str, str], ev.SkillChecked] = {}
    for event in events:
        match event:
            case ev.TurnStarted():
                answer, output = "", None
            case ev.ModelReplied():
                answer, output = "" if event.message.calls else event.message.text, None
                requests.append(event)
            case ev.UsageRecorded():
                requests.append(event)
            case ev.OutputAccepted():
                output = event.value
            case ev.CallDenied():
                denied.append(DeniedCall(event.tool, event.subject, event.reason, event.allow))
            case ev.SkillOutcome() | ev.InstructionOutcome():
                outcomes[event.invocation] = event
            case ev.SkillChecked():
                checked[event.name, event.delegate] = event
    usages = [each.usage for each in requests if each.usage]
    costs = [each.cost_usd for each in usages if each.cost_usd is not None]
    return RunResult(
        status=ending.status,
        error_code=ending.error_code,
        message=ending.message,
        answer=answer,
        output=output,
        session_id=session_id,
        cost_usd=round(sum(costs, 0.0), 8) if len(costs) == len(requests) else None,
        usage=TokenUsage(*(sum(getattr(each, name) for each in usages) for name in TokenUsage.__struct_fields__)),
        steps=sum(isinstance(each, ev.ModelReplied) or each.is_step for each in requests),
        seconds=round(seconds, 1),
        denied=tuple(denied),
        files_changed=tuple(sorted(set(files_changed))),
        receipts=tuple(map(_receipt, outcomes.values())),
        checks=tuple(check for each in checked.values() for check in _checks(each)),
    )


def _receipt(outcome: ev.Outcome) -> ResultReceipt:
    if isinstance(outcome, ev.SkillOutcome):
        kind, name, lack = "skill", outcome.name, outcome.message
    else:
        instruction = outcome.instruction
        kind, name, lack = instruction.kind, instruction.name, outcome.message or instruction.cut
    status = "pending" if isinstance(outcome, ev.SkillOutcome) and outcome.provisional else outcome.status
    return ResultReceipt(kind, name, status, status in ("delivered", "already_present") and not lack, lack)


def _checks(checked: ev.SkillChecked) -> list[ResultCheck]:
    if checked.problem:
        return [ResultCheck(checked.name, "", "unmet", checked.problem)]
    return [ResultCheck(checked.name, each.quote, each.status, each.seen) for each in checked.checks]
