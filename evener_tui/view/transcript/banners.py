"""What stands at the top of a session, and of the launcher."""

from __future__ import annotations

import os

from evener_tui.protocol import methods as wire
from evener_tui.protocol.catalog import Inventory
from evener_tui.text import counted
from evener_tui.view.parts import GAP, Clipped, Part, Text
from evener_tui.view.styled import Line

_MARGIN: Line = ((" ", ""),)
TAIL_BANNER: tuple[Part, ...] = (Text((("Reading what came before…", "muted"),), _MARGIN),)
BUNDLED_SKILLS = ("review-changes", "root-cause", "writing-a-skill")  # named after the user's own
_NAMES_CHARACTERS = 105  # with the count of the rest, two rows of 80 columns
_TO_TRY = (
    ("explain @README.md", "@ attaches a file"),
    ("/root-cause a test fails", "/ picks a skill, anywhere in a sentence"),
    ("!git status", "! runs a command of your own"),
)


def welcome_banner(host: str, thread: wire.Thread) -> tuple[Part, ...]:
    """A session that has begun already gets only its first row."""
    folder = thread.checkout or thread.cwd
    place = f"{host}:{folder}" if host else _from_home(folder)
    worktree = f" · worktree {thread.worktree}" if thread.worktree else ""
    parts: list[Part] = [Text((("evener-tui", "bold"), (f" · {place}{worktree}", "muted")), _MARGIN)]
    status = thread.evener.status
    if not (status and status.saved):
        parts += [GAP, Text(_skills(thread.evener.diagnostics), _label("Skills"))]
        for at, (example, why) in enumerate(_TO_TRY):
            parts.append(Clipped((*_label("" if at else "Try"), (f"{example:27}", ""), (why, "muted"))))
    if status and status.model == "preview":
        said = (
            ("No model is set up. ", "bold"),
            ("/model", "accent"),
            (" adds one: ChatGPT, a key or a local server. ", ""),
            ("Until then a preview answers, with what a model would be sent.", "muted"),
        )
        parts += [GAP, Text(said, _MARGIN)]
    return (*parts, GAP) if len(parts) > 1 else tuple(parts)


def launcher_banner(host: str, preview: wire.Preview) -> tuple[Part, ...]:
    plugins, inventory = preview.setup.plugins, preview.setup.diagnostics
    enabled = ", ".join(plugin.name for plugin in plugins if plugin.enabled) or "none"
    off = sum(not plugin.enabled for plugin in plugins)
    choices = {
        "host": host or "this machine",
        "dir": preview.cwd,
        "worktree": preview.setup.options.worktree or "none: it works in that directory",
        "model": preview.model,
        "plugins": enabled + (f" ({off} switched off)" if off else ""),
    }
    rows = (Text(((value, ""),), ((f" /{name:9}", "accent"),)) for name, value in choices.items())
    found = f"{counted(len(_usable(inventory)), 'skill')} and {counted(len(inventory.commands), 'command')}"
    closing = Text(((f"It would have {found}. Your first message creates it.", "muted"),), _MARGIN)
    return Text((("New session", "bold"),), _MARGIN), GAP, *rows, GAP, closing


def _label(text: str) -> Line:
    return ((f" {text:8}", "muted"),)


def _from_home(folder: str) -> str:
    home = os.path.expanduser("~").rstrip("/")
    return f"~{folder.removeprefix(home)}" if home and f"{folder}/".startswith(f"{home}/") else folder


def _usable(inventory: Inventory) -> list[str]:
    return [skill.name for skill in inventory.skills if skill.available and skill.user_invocable]


def _skills(inventory: Inventory) -> Line:
    names = sorted(_usable(inventory), key=lambda name: (name in BUNDLED_SKILLS, name))
    shown: list[str] = []
    for name in names:
        if shown and len(" /".join([*shown, name])) > _NAMES_CHARACTERS:
            break
        shown.append(name)
    others = [f"{len(names) - len(shown):,} more"] if len(shown) < len(names) else []
    if inventory.commands:
        others.append(counted(len(inventory.commands), "command"))
    rest = f" and {', '.join(others)}" if others else ""
    if set(names) <= set(BUNDLED_SKILLS):
        rest += " · add your own in /skills"
    return (" ".join(f"/{name}" for name in shown) or "none", "accent"), (rest, "muted")
