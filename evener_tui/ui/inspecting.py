"""The built-in controls that only show something."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from evener_tui import __version__
from evener_tui.client.draft import Draft
from evener_tui.protocol import methods as wire
from evener_tui.protocol.events import ModelReplied
from evener_tui.protocol.reports import ContextPart
from evener_tui.text import short_number
from evener_tui.ui.builtins import BUILTINS
from evener_tui.view.keys import HELP, spelled
from evener_tui.view.parts import GAP, Clipped, Part, Text, verbatim
from evener_tui.view.styled import meter, padded
from evener_tui.widgets.pager import Pager

if TYPE_CHECKING:
    from evener_tui.ui.app import EvenerApp


def _table(rows: Iterable[tuple[str, str]], column: int) -> list[Part]:
    return [Text(((text, ""),), ((f"{label:{column}} ", "key"),)) for label, text in rows]


async def show_help(app: EvenerApp, _: Draft) -> None:
    sections = {
        title: [(spelled(binding.keys), binding.help) for binding in bindings if binding.help]
        for title, bindings in HELP.items()
    }
    sections["Composer"][:0] = [
        ("/", "Pick a skill or command, anywhere in a sentence"),
        ("@", "Name a file, or attach an image"),
    ]
    for title, where in (("Built-in controls", ("anywhere", "session")), ("In the launcher", ("launcher",))):
        sections[title] = [(f"/{each.name} {each.hint}", each.description) for each in BUILTINS if each.where in where]
    parts: list[Part] = []
    for title, rows in sections.items():
        column = min(app.size.width // 3, max(len(label) for label, _ in rows) + 1)
        parts += [GAP, Clipped(((title, "heading"),)), *_table(rows, column)]
    app.dialogs.append(Pager("Help", parts[1:]))


async def show_status(app: EvenerApp, _: Draft) -> None:
    conversation = app.conversation
    session_id, status, follower = wire.id_of(conversation.ref), conversation.status, conversation.follower
    assert status
    assert follower
    usages = [event.usage for event in follower.events if isinstance(event, ModelReplied) and event.usage]
    window = f"{status.window:,}" + " (assumed: set it with --context-window)" * status.window_assumed
    rows = {
        "Session": session_id + " (nothing is stored until the first message)" * (not status.saved),
        "Directory": f"{conversation.host}:{conversation.cwd}".removeprefix(":"),
        "Model": f"{status.model} {status.problem}",
        "Context": f"{'about ' * status.tokens_estimated}{status.tokens:,} tokens of {window}",
        "Usage": f"{sum(each.input_tokens for each in usages):,} tokens in "
        f"({sum(each.cached_tokens for each in usages):,} cached), {sum(each.output_tokens for each in usages):,} out",
        "Skills": f"{status.skills_present} in context, of {len(conversation.setup.diagnostics.skills)} known",
        "Plugins": ", ".join(each.name for each in conversation.setup.plugins if each.enabled) or "none",
        "Permissions": status.permissions,
        "Sandbox": status.sandbox + ", no network" * (conversation.setup.options.sandbox_net is False),
        "Project": "trusted" if status.trusted else "not trusted (/trust)",
        "Version": __version__,
    }
    app.dialogs.append(Pager("Status", _table(rows.items(), 12)))


async def show_context(app: EvenerApp, _: Draft) -> None:
    conversation = app.conversation
    report = await conversation.call(wire.CONTEXT_READ, wire.ReadContext(conversation.ref))

    async def show_request() -> None:
        whole = await conversation.call(wire.CONTEXT_READ, wire.ReadContext(conversation.ref, with_request=True))
        copy = {"c": ("copy", lambda: app.copy(whole.request, "The request"))}
        reloads = " or the reloads that go with it" * any(part.label.endswith("(reloads next)") for part in whole.parts)
        app.dialogs.append(Pager(f"The next request, without your message{reloads}", verbatim(whole.request), copy))

    used = sum(part.tokens for part in report.parts)
    rest = (
        ContextPart("reserve for the answer", report.reserve),
        ContextPart("free", max(0, report.window - used - report.reserve)),
    )
    column = min(app.size.width // 2 - 4, max(len(part.label) for part in (*report.parts, *rest)))
    cells = max(4, min(30, app.size.width - column - 20))
    parts: list[Part] = [
        Clipped(
            (
                *padded([(part.label, "")], column),
                (f" {short_number(part.tokens):>5} {part.tokens / report.window:4.0%}  ", ""),
                (meter(part.tokens / report.window, cells), "muted" if part in rest else "accent"),
            )
        )
        for part in (*report.parts, *rest)
    ]
    counted = conversation.status and not conversation.status.tokens_estimated
    method = "The total is the server's count; its parts are estimates." if counted else "These are estimates."
    title = f"Context: {short_number(used)} of {short_number(report.window)} tokens"
    choices = {"r": ("show the next request", lambda: app.first(show_request()))}
    app.dialogs.append(Pager(title, [*parts, GAP, Text(((method, "muted"),))], choices))
