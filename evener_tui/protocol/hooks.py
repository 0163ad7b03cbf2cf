"""What a hook said, and what `/hooks` lists."""

from __future__ import annotations

from evener_tui.protocol.messages import Value

BLOCKED = "blocked by a hook"  # the brief of such a call's result
IGNORING_FAILURES = "calls despite failures of "  # starts the grant for that, which /permissions shows as it is
THEN_CHANGED = " · a hook then changed it"  # ends the brief of an edit whose file is no longer as its diff shows


class HookReply(Value, frozen=True):
    outcome: str  # passed, blocked, stopped (the whole turn), failed, timed out, or interrupted
    words: str = ""  # why
    context: str = ""  # for the model
    message: str = ""  # for the user
    permission: str = ""  # `allow` or `ask`, for the call that it saw
    new_input: str = ""  # that call's input as a JSON object, if it gave another
    cut: bool = False  # one of its texts was over the limit
    ignored: tuple[str, ...] = ()  # the parts of its reply that are not acted on
    new_output: str | None = None  # what the model gets in place of that call's result

    @property
    def has_failed(self) -> bool:
        return self.outcome in ("failed", "timed out")

    @property
    def refuses(self) -> bool:
        return self.outcome in ("blocked", "stopped")


class HookRow(Value, frozen=True):
    occasion: str  # "PreToolUse (Bash)"
    command: str
    source: str
    confirmed: bool
    last: HookReply | None = None
