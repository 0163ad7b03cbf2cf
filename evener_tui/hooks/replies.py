"""What a hook's exit code and output mean."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Literal

import msgspec
from msgspec.structs import replace

from evener_tui.hooks.process import Ran
from evener_tui.protocol.hooks import HookReply
from evener_tui.sandbox.output import final_text

WORDS_LIMIT = 20_000  # characters that one hook can give the model or the user

_CAN_BLOCK = ("PreToolUse", "PostToolUse", "UserPromptSubmit", "Stop", "SubagentStop")
_OUTPUT_IS_CONTEXT = ("SessionStart", "UserPromptSubmit")


class _Specific(msgspec.Struct, rename="camel"):
    additional_context: str | None = None
    permission_decision: Literal["allow", "deny", "ask", "defer"] | None = None
    permission_decision_reason: str | None = None
    updated_input: dict[str, Any] | None = None


class _Json(msgspec.Struct, rename="camel"):
    goes_on: bool | None = msgspec.field(default=None, name="continue")
    stop_reason: str | None = None
    system_message: str | None = None
    decision: str | None = None
    reason: str | None = None
    hook_specific_output: _Specific | None = None


def read_reply(event: str, ran: Ran, hide: Callable[[str], str]) -> HookReply:
    """Never raises. `hide` takes keys out of a text."""
    reply = _meaning(event, ran)
    if reply.outcome == "blocked" and event not in _CAN_BLOCK:
        reply = replace(reply, outcome="failed", words=f"{event} cannot be blocked. {reply.words}")
    texts = {name: getattr(reply, name) for name in ("words", "context", "message")}
    cut = any(len(text) > WORDS_LIMIT for text in texts.values())
    bounded = {name: _bounded(hide(final_text(text)).strip()) for name, text in texts.items()}
    return replace(reply, **bounded, new_input=hide(reply.new_input), cut=cut)


def _meaning(event: str, ran: Ran) -> HookReply:
    out, err = ran.stdout.strip(), ran.stderr.strip()
    if ran.code is None:
        return HookReply("timed out", err)
    if ran.code not in (0, 2):
        return HookReply("failed", f"exit {ran.code}: {err or out}".removesuffix(": "))
    try:
        reply = _from_json(event, msgspec.json.decode(out, type=_Json)) if out.startswith("{") else None
    except (ValueError, RecursionError) as error:
        reply = HookReply("failed", f"Its output starts with {{, but is not the JSON of a hook: {error}.")
    if ran.code == 2:
        return HookReply("blocked", err or (reply.words if reply and reply.outcome == "blocked" else out))
    return reply or (HookReply("passed", context=out) if event in _OUTPUT_IS_CONTEXT else HookReply("passed", out))


def _from_json(event: str, given: _Json) -> HookReply:
    specific, before_call = given.hook_specific_output or _Specific(), event == "PreToolUse"
    older = {"approve": "allow", "block": "deny"}.get(given.decision or "")
    decision = (specific.permission_decision or older) if before_call else older
    words = specific.permission_decision_reason or given.reason or ""
    stops = given.goes_on is False and event in _CAN_BLOCK
    new_input = specific.updated_input if before_call else None
    return HookReply(
        "stopped" if stops else "blocked" if decision == "deny" else "passed",
        (given.stop_reason or words) if stops else words,
        context=specific.additional_context or "",
        message=given.system_message or "",
        permission=decision if before_call and decision in ("allow", "ask") else "",
        new_input="" if new_input is None else msgspec.json.encode(new_input).decode(),
    )


def _bounded(text: str) -> str:
    half, over = WORDS_LIMIT // 2, len(text) - WORDS_LIMIT
    return f"{text[:half]}\n[… {over:,} characters left out …]\n{text[-half:]}" if over > 0 else text
