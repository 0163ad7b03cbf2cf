"""`/help`, drawn from the tables of keys and controls."""

from __future__ import annotations

from evener_tui.protocol.controls import CONTROLS
from evener_tui.ui.modes.dialogs import Dialogs
from evener_tui.view.keys import HELP, spelled
from evener_tui.view.parts import GAP, Clipped, Part, labelled
from evener_tui.widgets.pager import Pager


async def show_help(dialogs: Dialogs) -> None:
    sections = {
        title: [(spelled(binding.keys), binding.help) for binding in bindings if binding.help]
        for title, bindings in HELP.items()
    }
    sections["Composer"][:0] = [
        ("/", "Pick a skill or command, anywhere in a sentence. At the start, also a control such as /undo"),
        ("@", "Attach a file or an image; @path:10-40 attaches those lines"),
        ("@SERVER:", "Attach a resource of an MCP server. Its prompts are /mcp__SERVER__PROMPT"),
        ("!", "In an empty draft: run a shell command. Its output goes with your next message; after !! it does not"),
    ]
    for title, where in (("Built-in controls", ("anywhere", "session")), ("In the launcher", ("launcher",))):
        sections[title] = [(f"/{each.name} {each.hint}", each.description) for each in CONTROLS if each.where in where]
    parts: list[Part] = []
    for title, rows in sections.items():
        column = min(dialogs.width // 3, max(len(label) for label, _ in rows) + 1)
        parts += [GAP, Clipped(((title, "heading"),)), *labelled(rows, column)]
    dialogs.open(Pager("Help", parts[1:]))
