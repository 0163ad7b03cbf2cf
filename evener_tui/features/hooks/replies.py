"""What a hook's exit code and output mean."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, Literal

import msgspec
from msgspec.structs import replace

from evener_tui.config.secrets import hide
from evener_tui.extensions.hooks.files import Hook
from evener_tui.features.hooks.launch import Ran
from evener_tui.features.hooks.tool_forms import text_of_response
from evener_tui.protocol.hooks import HookReply
from evener_tui.sandbox.output import final_text
from evener_tui.text import one_line

WORDS_LIMIT = 20_000  # characters that one hook can give the model or the user
WITHHELD = "[The call ran, but its output is withheld: a hook that must see it first gave no answer.]"

_OUTPUT_LIMIT = 200_000  # characters, of a result that it replaces
_IGNORED_LIMIT = 10
_FALSE_STARTS = 100  # braces that open no JSON, after which the search among other output ends
_AFTER_A_CALL = ("PostToolUse", "PostToolUseFailure")
_CAN_BLOCK = ("PreToolUse", "PermissionRequest", *_AFTER_A_CALL, "UserPromptSubmit", "Stop", "SubagentStop")
_OUTPUT_IS_CONTEXT = ("SessionStart", "UserPromptSubmit")
_TAKES_CONTEXT = (*_OUTPUT_IS_CONTEXT, "PreToolUse", *_AFTER_A_CALL)
# Of `hookSpecificOutput`, beside `hookEventName` and `additionalContext`.
_FIELDS = {
    "PreToolUse": ("permissionDecision", "permissionDecisionReason", "updatedInput"),
    "PermissionRequest": ("decision",),
    "PostToolUse": ("updatedToolOutput", "updatedMCPToolOutput"),
}
_DECISIONS = {"approve": "allow", "block": "deny", "deny": "deny", "ask": "ask"}
_MEANT_AS_DENIAL = re.compile(r'"permissionDecision"\s*:\s*"(deny|ask)"')


class _Answer(msgspec.Struct, rename="camel"):
    """A PermissionRequest hook's `decision`."""

    behavior: Literal["allow", "deny"]
    message: str | None = None
    interrupt: bool | None = None
    updated_input: dict[str, Any] | None = None


class _Specific(msgspec.Struct, rename="camel"):
    additional_context: str | None = None
    permission_decision: Literal["allow", "deny", "ask", "defer"] | None = None
    permission_decision_reason: str | None = None
    updated_input: dict[str, Any] | None = None
    updated_tool_output: Any = None
    updated_mcp_output: Any = msgspec.field(default=None, name="updatedMCPToolOutput")
    decision: _Answer | None = None


class _Json(msgspec.Struct, rename="camel"):
    goes_on: bool | None = msgspec.field(default=None, name="continue")
    stop_reason: str | None = None
    system_message: str | None = None
    decision: str | None = None
    reason: str | None = None
    hook_specific_output: dict[str, Any] | None = None
    permission_decision: str | None = None  # misplaced, but a denial is still one
    permission_decision_reason: str | None = None


def read_reply(hook: Hook, ran: Ran) -> HookReply:
    """Never raises."""
    return _fit_to_keep(_within_its_power(hook, _meaning(hook, ran)))


def failure(hook: Hook, why: str) -> HookReply:
    """For a hook that has no exit code or output to read."""
    return _fit_to_keep(_within_its_power(hook, HookReply("failed", why)))


def _fit_to_keep(reply: HookReply) -> HookReply:
    texts = {name: getattr(reply, name) for name in ("words", "context", "message")}
    cut = any(len(text) > WORDS_LIMIT for text in texts.values())
    bounded = {name: _bounded(hide(final_text(text)).strip(), WORDS_LIMIT) for name, text in texts.items()}
    if reply.new_output is not None:
        cut |= len(reply.new_output) > _OUTPUT_LIMIT
        bounded["new_output"] = _bounded(hide(reply.new_output), _OUTPUT_LIMIT)
    ignored = tuple(one_line(hide(each), 40) for each in reply.ignored[:_IGNORED_LIMIT])
    return replace(reply, **bounded, new_input=hide(reply.new_input), cut=cut, ignored=ignored)


def _within_its_power(hook: Hook, reply: HookReply) -> HookReply:
    can_block = hook.event in _CAN_BLOCK and not hook.background
    if reply.has_failed and hook.blocks_on_failure and can_block:
        withheld = WITHHELD if hook.event == "PostToolUse" else None
        words = f"It {reply.outcome}, and its `onFailure` is `block`. {reply.words}"
        reply = HookReply("blocked", words, new_output=withheld)
    if reply.refuses and not can_block:
        why = "An async hook cannot block." if hook.background else f"{hook.event} cannot be blocked."
        reply = replace(reply, outcome="failed", words=f"{why} {reply.words}")
    if reply.context and hook.event not in (("SessionStart",) if hook.background else _TAKES_CONTEXT):
        reply = replace(reply, context="", ignored=(*reply.ignored, "context for the model"))
    if hook.background and (reply.permission or reply.new_input or reply.new_output is not None):
        reply = replace(reply, permission="", new_input="", new_output=None, ignored=(*reply.ignored, "a decision"))
    return reply


def _meaning(hook: Hook, ran: Ran) -> HookReply:
    """What holds something back counts however the hook ended. All else needs exit code 0."""
    out, err = ran.stdout.strip(), ran.stderr.strip()
    said = _output_says(hook.event, out)
    if said.refuses:
        return replace(said, words=said.words or err)
    if ran.code == 0:
        return said
    if ran.code is None:
        outcome, words = "timed out", f"No answer after {hook.timeout:g} s. {err}"
    elif ran.code == 2 and hook.event != "PermissionRequest":
        outcome, words = "blocked", err or out
    else:
        outcome, words = "failed", f"exit {ran.code}: {err or out}".removesuffix(": ")
    return HookReply(outcome, words, new_output=said.new_output)


def _output_says(event: str, out: str) -> HookReply:
    """JSON among other output, such as a shell's banner, may be an echo of the model's text: it allows nothing."""
    if not out.startswith("{"):
        plain = HookReply("passed", context=out) if event in _OUTPUT_IS_CONTEXT else HookReply("passed", out)
    else:
        try:
            return _from_json(event, out)
        except (ValueError, RecursionError) as error:
            plain = HookReply("failed", f"Its output starts with {{, but is not the JSON of a hook: {error}.")
    found = list(_replies_among(event, out)) if event in _CAN_BLOCK else []
    if refusal := next((each for each in found if each.refuses), None):
        return refusal
    if holding := next((each for each in found if each.permission == "ask" or each.new_output is not None), None):
        return replace(holding, new_input="")
    if any(each.new_input for each in found) or (event == "PreToolUse" and _MEANT_AS_DENIAL.search(out)):
        return HookReply("failed", f"Its answer cannot be told from its other output: {out}")
    if any(each != HookReply("passed") for each in found) and not plain.context:
        return replace(plain, ignored=("JSON among other output",))
    return plain


def _replies_among(event: str, out: str) -> Iterator[HookReply]:
    decoder, opening, at, false_starts = json.JSONDecoder(), re.compile(r'\{\s*"'), 0, 0
    while false_starts < _FALSE_STARTS and (found := opening.search(out, at)):
        try:
            at = decoder.raw_decode(out, found.start())[1]
        except (ValueError, RecursionError):
            at, false_starts = found.end(), false_starts + 1
            continue
        with suppress(ValueError, RecursionError):
            yield _from_json(event, out[found.start() : at])


def _from_json(event: str, text: str) -> HookReply:
    given = msgspec.json.decode(text, type=_Json)
    fields, known = given.hook_specific_output or {}, ("hookEventName", "additionalContext", *_FIELDS.get(event, ()))
    specific = msgspec.convert({key: value for key, value in fields.items() if key in known}, _Specific)
    ignored = [key for key in fields if key not in known]
    words = specific.permission_decision_reason or given.permission_decision_reason or given.reason or ""
    decisions = [specific.permission_decision, _DECISIONS.get(given.decision or "")]
    decisions.append(_DECISIONS.get(given.permission_decision or ""))
    stops, new_input = given.goes_on is False, specific.updated_input
    if answer := specific.decision:
        decisions.append(answer.behavior)
        words, new_input = answer.message or words, answer.updated_input
        stops |= answer.behavior == "deny" and bool(answer.interrupt)
        ignored += [key for key in fields["decision"] if key not in _Answer.__struct_encode_fields__]
    permission: Any = next((each for each in ("ask", "allow") if each in decisions), "")
    output = specific.updated_mcp_output if specific.updated_tool_output is None else specific.updated_tool_output
    return HookReply(
        "stopped" if stops else "blocked" if "deny" in decisions else "passed",
        (given.stop_reason or words) if stops else words,
        context=specific.additional_context or "",
        message=given.system_message or "",
        permission=permission if event == "PreToolUse" or answer else "",
        new_input="" if new_input is None else msgspec.json.encode(new_input).decode(),
        new_output=None if output is None else text_of_response(output),
        ignored=tuple(f"`{key}`" for key in ignored),
    )


def _bounded(text: str, limit: int) -> str:
    half, over = limit // 2, len(text) - limit
    return f"{text[:half]}\n[… {over:,} characters left out …]\n{text[-half:]}" if over > 0 else text
