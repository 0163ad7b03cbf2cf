"""What a hook's exit code and output mean."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Literal

import msgspec
from msgspec.structs import replace

from evener_tui.extensions.hook_files import Hook
from evener_tui.hooks.process import Ran
from evener_tui.protocol.hooks import HookReply
from evener_tui.sandbox.output import final_text
from evener_tui.text import one_line

WORDS_LIMIT = 20_000  # characters that one hook can give the model or the user

_IGNORED_LIMIT = 10
_CAN_BLOCK = ("PreToolUse", "PostToolUse", "UserPromptSubmit", "Stop", "SubagentStop")
_OUTPUT_IS_CONTEXT = ("SessionStart", "UserPromptSubmit")
_TAKES_CONTEXT = (*_OUTPUT_IS_CONTEXT, "PreToolUse", "PostToolUse")


class _Specific(msgspec.Struct, rename="camel"):
    additional_context: str | None = None
    permission_decision: Literal["allow", "deny", "ask", "defer"] | None = None
    permission_decision_reason: str | None = None
    updated_input: dict[str, Any] | None = None
    hook_event_name: Any = None


class _Json(msgspec.Struct, rename="camel"):
    goes_on: bool | None = msgspec.field(default=None, name="continue")
    stop_reason: str | None = None
    system_message: str | None = None
    decision: str | None = None
    reason: str | None = None
    hook_specific_output: dict[str, Any] | None = None


def read_reply(hook: Hook, ran: Ran, hide: Callable[[str], str]) -> HookReply:
    """Never raises. `hide` takes keys out of a text."""
    reply = _within_its_power(hook, _meaning(hook.event, ran))
    texts = {name: getattr(reply, name) for name in ("words", "context", "message")}
    cut = any(len(text) > WORDS_LIMIT for text in texts.values())
    bounded = {name: _bounded(hide(final_text(text)).strip()) for name, text in texts.items()}
    ignored = tuple(one_line(hide(each), 40) for each in reply.ignored[:_IGNORED_LIMIT])
    return replace(reply, **bounded, new_input=hide(reply.new_input), cut=cut, ignored=ignored)


def _within_its_power(hook: Hook, reply: HookReply) -> HookReply:
    if reply.refuses and (hook.background or hook.event not in _CAN_BLOCK):
        why = "An async hook cannot block." if hook.background else f"{hook.event} cannot be blocked."
        reply = replace(reply, outcome="failed", words=f"{why} {reply.words}")
    if reply.context and hook.event not in (("SessionStart",) if hook.background else _TAKES_CONTEXT):
        reply = replace(reply, context="", ignored=(*reply.ignored, "context for the model"))
    if hook.background and (reply.permission or reply.new_input):
        reply = replace(reply, permission="", new_input="", ignored=(*reply.ignored, "a decision"))
    return reply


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
    fields, before_call = given.hook_specific_output or {}, event == "PreToolUse"
    specific = msgspec.convert(fields, _Specific)
    older = {"approve": "allow", "block": "deny"}.get(given.decision or "")
    decision = (specific.permission_decision or older) if before_call else older
    words = specific.permission_decision_reason or given.reason or ""
    stops = given.goes_on is False
    new_input = specific.updated_input if before_call else None
    return HookReply(
        "stopped" if stops else "blocked" if decision == "deny" else "passed",
        (given.stop_reason or words) if stops else words,
        context=specific.additional_context or "",
        message=given.system_message or "",
        permission=decision if before_call and decision in ("allow", "ask") else "",
        new_input="" if new_input is None else msgspec.json.encode(new_input).decode(),
        ignored=tuple(f"`{key}`" for key in fields if key not in _Specific.__struct_encode_fields__),
    )


def _bounded(text: str) -> str:
    half, over = WORDS_LIMIT // 2, len(text) - WORDS_LIMIT
    return f"{text[:half]}\n[… {over:,} characters left out …]\n{text[-half:]}" if over > 0 else text
