"""Turning a command and its arguments into prompt text, in one pass."""

from __future__ import annotations

import shlex
from pathlib import Path
from typing import Protocol

from evener_tui.extensions.commands import Command
from evener_tui.extensions.template import PLUGIN_ROOT, FileReference, Span, Substitution
from evener_tui.protocol.catalog import Expansion, SpanRun


class Effects(Protocol):
    """What only a plugin's command may do."""

    async def run(self, command: str, plugin_root: Path) -> tuple[str, SpanRun]:
        """The span's output, and how it ended."""

    async def read(self, path: str) -> str | None:
        """The file's text, or nothing if it may not be inlined."""


def _substitution(command: Command, arguments: str, cwd: Path) -> Substitution:
    if command.plugin:
        return Substitution(arguments, {PLUGIN_ROOT: str(command.plugin.root)})
    variables = {"CWD": str(cwd), "SKILL_DIR": str(command.path.parent)} if command.info.template else {}
    return Substitution(arguments, variables)


async def expand(command: Command, arguments: str, cwd: Path, effects: Effects) -> Expansion:
    substitution = _substitution(command, arguments, cwd)
    plugin = command.plugin
    pieces: list[str] = []
    ran: list[SpanRun] = []
    inlined: list[str] = []
    for part in command.parts():
        if isinstance(part, Span):
            if plugin and part.runnable:
                output, run = await effects.run(_with_root(part.command, plugin.root), plugin.root)
                pieces.append(output)
                ran.append(run)
            else:
                pieces += map(substitution.fill, part.as_text())
        elif isinstance(part, FileReference):
            text = await effects.read(part.path) if plugin else None
            pieces.append(f"@{part.path}" if text is None else text)
            if text is not None:
                inlined.append(part.path)
        else:
            pieces.append(substitution.fill(part))
    text = "".join(pieces) + substitution.leftover
    return Expansion(command.info.name, text, ran=tuple(ran), inlined=tuple(inlined))


def _with_root(command: str, root: Path) -> str:
    """A path that a shell could misread is left for it to take from the exported variable."""
    return command.replace(f"${PLUGIN_ROOT}", str(root)) if shlex.quote(str(root)) == str(root) else command
