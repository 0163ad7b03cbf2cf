"""The built-in controls, as one table. Their code is imported when one is first used."""

from __future__ import annotations

import re
from importlib import import_module
from typing import TYPE_CHECKING, Literal, NamedTuple

from evener_tui.client.draft import Draft
from evener_tui.problem import Problem
from evener_tui.view.completion import Offer

if TYPE_CHECKING:
    from evener_tui.ui.app import EvenerApp

_INVOCATION = re.compile(r"/([a-z]+)(?:\s+|\Z)")


class Builtin(NamedTuple):
    name: str
    hint: str
    description: str
    handler: str  # `module.function` in this package: a coroutine that takes the app and the arguments
    where: Literal["anywhere", "session", "launcher"] = "session"


BUILTINS = (
    Builtin("help", "", "Keys and built-in controls.", "inspecting.show_help", "anywhere"),
    Builtin("status", "", "This session's model, permissions and usage.", "inspecting.show_status"),
    Builtin("skills", "", "Every skill and its state: read, invoke or pin one.", "skill_list.show_skills"),
    Builtin("context", "", "What fills the window, and the exact next request.", "inspecting.show_context"),
    Builtin("compact", "[instructions]", "Summarise, and choose the skills to reload.", "controlling.compact"),
    Builtin("model", "[provider/name]", "Choose the model.", "choosing.choose_model", "anywhere"),
    Builtin("detail", "[level]", "Choose how much the transcript shows.", "choosing.choose_detail", "anywhere"),
    Builtin("theme", "[name]", "Choose the colours.", "choosing.choose_theme", "anywhere"),
    Builtin("new", "", "Set up a new session.", "switching.new_session", "anywhere"),
    Builtin("resume", "[id]", "Go on with another session.", "switching.resume", "anywhere"),
    Builtin("queue", "[message]", "Queue a message, or edit the queue.", "controlling.queue"),
    Builtin("steer", "[message]", "Steer the running turn with the queue and a message.", "controlling.steer"),
    Builtin("trust", "", "Trust this project, or stop trusting it.", "controlling.trust"),
    Builtin("reload", "", "Discover skills, commands and settings again.", "controlling.reload"),
    Builtin("export", "[path]", "Write this session as Markdown.", "controlling.export"),
    Builtin("detach", "", "Leave, and let the turn and the queue go on.", "controlling.detach"),
    Builtin("quit", "", "Leave, interrupting a running turn.", "controlling.quit", "anywhere"),
    Builtin("dir", "[path]", "Choose the new session's directory.", "switching.choose_directory", "launcher"),
    Builtin("plugins", "", "Choose the new session's plugins.", "switching.choose_plugins", "launcher"),
    Builtin("host", "[ssh target]", "Choose the new session's machine.", "switching.choose_host", "launcher"),
)
BY_NAME = {builtin.name: builtin for builtin in BUILTINS}


def offers(*, launching: bool) -> list[Offer]:
    usable = (each for each in BUILTINS if each.where in ("anywhere", "launcher" if launching else "session"))
    return [Offer(each.name, "built-in", each.hint, each.description) for each in usable]


def invoked_by(draft: Draft, *, launching: bool) -> tuple[str, Draft] | None:
    """The launcher reserves every name, also of the controls that need a session."""
    found = _INVOCATION.match(draft.text)
    if found is None or found[1] not in BY_NAME or (BY_NAME[found[1]].where == "launcher" and not launching):
        return None
    return found[1], draft[found.end() :]


async def run(app: EvenerApp, name: str, arguments: Draft = Draft()) -> None:  # noqa: B008 (it is immutable)
    builtin = BY_NAME[name]
    if not (builtin.hint or arguments.is_blank()):
        raise Problem(f"/{name} takes no arguments. To send this as a message, put a space in front of it.")
    if name not in ("quit", "detach"):  # they must work when the session does not answer
        await app.settled()
        if builtin.where == "session" and not app.conversation.launching:
            await app.conversation.open()
    module, _, function = builtin.handler.partition(".")
    await getattr(import_module(f"{__package__}.{module}"), function)(app, arguments)
