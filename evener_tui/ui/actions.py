"""What each action of `keys.MAIN` does."""

from __future__ import annotations

from typing import TYPE_CHECKING

from evener_tui.client.draft import Draft
from evener_tui.config.choices import DETAIL_LEVELS
from evener_tui.protocol import methods as wire
from evener_tui.ui import builtins, inputs
from evener_tui.ui.external_editor import edit_externally

if TYPE_CHECKING:
    from evener_tui.ui.app import EvenerApp


def perform(app: EvenerApp, action: str, *, repeated: bool = False) -> None:
    """`repeated`: the last key was Ctrl+C, and found nothing to do."""
    conversation, editor = app.conversation, app.editor
    reading = conversation.reading
    match action:
        case "send" if not editor.draft.is_blank():
            app.composing.submit()
        case "send" if conversation.outage:
            conversation.retry_now()
        case "send" if conversation.status and conversation.status.can_continue:
            app.attempt(conversation.call(wire.TURN_CONTINUE, wire.Mutation(conversation.ref)))
        case "send" if not (conversation.follower or conversation.launching):
            app.attempt(conversation.open())
        case "steer" if not editor.draft.is_blank():
            app.composing.submit(steering=True)
        case "steer":
            app.first(builtins.run(app, "steer"))
        case "escape" | "cancel" if _can_interrupt(app):
            app.interrupting = True
            app.attempt(_interrupt(app))
        case "escape" if conversation.busy and conversation.outage:
            app.complain("The turn cannot be interrupted until the link is back.")
        case "escape" if app.behind and conversation.launching:
            app.first(app.switch_to(app.behind))
        case "escape":
            reading.viewport.top = None
        case "cancel" if editor.draft:
            editor.set(Draft())
            app.say("Cleared. Ctrl+Z brings it back.")
        case "cancel" if repeated:
            app.attempt(app.leave("quit"))
        case "cancel":
            app.about_to_quit = True
            app.say("Ctrl+C again quits.")
        case "recover":
            inputs.recover(app)
        case "queue":
            inputs.edit_queue(app)
        case "external_editor":
            app.first(edit_externally(app))
        case "next_detail":
            app.set_detail(DETAIL_LEVELS[(reading.level + 1) % len(DETAIL_LEVELS)])
        case "page_up" | "page_down":
            reading.scroll(max(1, reading.viewport.height - 2) * (-1 if action == "page_up" else 1))
        case "browse":
            reading.browse()
        case "palette":
            from evener_tui.ui.choosing import palette

            palette(app)
        case "help":
            app.first(builtins.run(app, "help"))
        case "repaint":
            app.repaint()


def _can_interrupt(app: EvenerApp) -> bool:
    """While one interrupt goes unanswered, Ctrl+C must still be able to quit."""
    conversation = app.conversation
    return bool(conversation.busy or app.outbox.waiting) and not (conversation.outage or app.interrupting)


async def _interrupt(app: EvenerApp) -> None:
    try:
        await app.outbox.drained()  # or an input that was typed first would start a turn afterwards
        await app.conversation.call(wire.TURN_INTERRUPT, wire.Mutation(app.conversation.ref))
    finally:
        app.interrupting = False
