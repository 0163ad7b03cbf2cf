"""Hooks in the transcript, and in `/hooks`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from evener_tui.protocol.events import HookFinished, Notice
from evener_tui.protocol.hooks import HookReply, HookRow
from evener_tui.text import listed, one_line
from evener_tui.view.parts import GAP, INDENT, Part, Text, exact

_SHOWN = 400  # characters; an opened row has the rest
_VERBS = {"interrupted": "was interrupted, outcome unknown", "stopped": "stopped the turn", "blocked": "blocked"}
_NONE = (
    "There are no hooks. They come from hooks.json in the config folder, a trusted project's .evener/hooks.json, "
    "plugins, and a Claude Code set-up that you /import."
)


def _outcome(reply: HookReply) -> str:
    verb = _VERBS.get(reply.outcome, reply.outcome) + (" (its output was cut)" if reply.cut else "")
    return f"{verb}: {one_line(reply.words, _SHOWN)}" if reply.words else verb


def hook_notices(event: HookFinished) -> Iterator[Notice]:
    """One that passes is an advisory, unless it has a message for the user or changed the call."""
    reply, who = event.reply, f"The {event.event} hook {event.name}"
    rest = tuple(reply.words.splitlines()) if len(reply.words) > _SHOWN or "\n" in reply.words else ()
    if not (event.event == "UserPromptSubmit" and reply.refuses):  # the input's own row says so
        quiet = reply.outcome == "passed" and not reply.cut
        yield Notice("hook", f"{who} {_outcome(reply)}", "advisory" if quiet else "warning", details=rest)
    if reply.new_input:
        yield Notice("hook", f"{who} changed the call's input to {one_line(reply.new_input, _SHOWN)}")
    if reply.new_output is not None:
        yield Notice("hook", f"{who} replaced the call's output.", "info")
    if reply.ignored:
        yield Notice("hook", f"{who} gave {listed(reply.ignored)}, which is not acted on.")
    if reply.message:
        yield Notice("hook", f"{who} says: {reply.message}")


def hook_parts(rows: Sequence[HookRow]) -> list[Part]:
    parts: list[Part] = []
    for row in rows:
        if not row.confirmed:
            state = ("waits for a review: /trust, or /trust user", "warning")
        elif row.last is None:
            state = ("has not run yet", "muted")
        else:
            state = (_outcome(row.last), "good" if row.last.outcome == "passed" else "warning")
        parts += [GAP, Text(((row.occasion, "bold"), (f" · {row.source}", "muted")))]
        parts += [*exact(row.command, "code", INDENT, (("↪ ", "muted"),)), Text((state,), INDENT)]
    return parts[1:] or [Text.of(_NONE)]
