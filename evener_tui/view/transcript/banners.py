"""What stands at the top of a session, and of the launcher."""

from __future__ import annotations

from evener_tui.protocol import methods as wire
from evener_tui.protocol.catalog import Inventory
from evener_tui.text import counted
from evener_tui.view.styled import Line

TAIL_BANNER: tuple[Line, ...] = ((("Reading what came before…", "muted"),),)
_NO_MODEL = " adds one: ChatGPT, a key or a local server."


def _found(inventory: Inventory) -> str:
    skills = sum(skill.available and skill.user_invocable for skill in inventory.skills)
    return f"{counted(skills, 'skill')} and {counted(len(inventory.commands), 'command')}"


def welcome_banner(host: str, thread: wire.Thread) -> tuple[Line, ...]:
    place = f"{host}:{thread.cwd}" if host else thread.cwd
    lines: list[Line] = [(("evener-tui", "bold"), (f" · {place} · {_found(thread.evener.diagnostics)}", "muted"))]
    if thread.evener.status and thread.evener.status.model == "preview":
        lines.append((("No model is set up. ", ""), ("/model", "accent"), (_NO_MODEL, "")))
        lines.append((("Until then `preview` answers, with what a model would be sent.", "muted"),))
    return tuple(lines)


def launcher_banner(host: str, preview: wire.Preview) -> tuple[Line, ...]:
    plugins = preview.setup.plugins
    enabled = ", ".join(plugin.name for plugin in plugins if plugin.enabled) or "none"
    off = sum(not plugin.enabled for plugin in plugins)
    choices = {
        "host": host or "this machine",
        "dir": preview.cwd,
        "model": preview.model,
        "plugins": enabled + (f" ({off} switched off)" if off else ""),
    }
    rows: list[Line] = [((f"/{name:9}", "accent"), (value, "")) for name, value in choices.items()]
    closing = f"It would have {_found(preview.setup.diagnostics)}. Your first message creates it."
    return ((("New session", "bold"),), (), *rows, (), ((closing, "muted"),))
