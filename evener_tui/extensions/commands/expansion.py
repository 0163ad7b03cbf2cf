"""Turning a command and its arguments into prompt text, in one pass."""

from __future__ import annotations

import shlex
from pathlib import Path
from typing import Protocol

from evener_tui.extensions.commands.discovery import SlashCommand
from evener_tui.extensions.commands.template import PLUGIN_ROOT, FileReference, Span, Substitution
from evener_tui.protocol.catalog import Expansion, SpanRun
from evener_tui.protocol.instructions import Instruction


class Effects(Protocol):
    """What only a plugin's command may do."""

    async def run(self, command: str, plugin_root: Path) -> tuple[str, SpanRun]:
        """The span's output, and how it ended."""

    async def read(self, path: str) -> tuple[str, Instruction] | None:
        """The file's text and its entry for the ledger, or nothing if it may not be inlined."""


def _substitution(command: SlashCommand, arguments: str, cwd: Path) -> Substitution:
    if command.plugin:
        return Substitution(arguments, {PLUGIN_ROOT: str(command.plugin.root)}, 0 if command.counts_from_zero else 1)
    variables = {"CWD": str(cwd), "SKILL_DIR": str(command.path.parent)} if command.info.template else {}
    return Substitution(arguments, variables)


async def expand(command: SlashCommand, arguments: str, cwd: Path, effects: Effects) -> Expansion:
    substitution = _substitution(command, arguments, cwd)
    plugin = command.plugin
    pieces: list[str] = []
    ran: list[SpanRun] = []
    inlined: list[Instruction] = []
    for part in command.parts():
        if isinstance(part, Span):
            if plugin and part.runnable:
                output, run = await effects.run(_with_root(part.command, plugin.root), plugin.root)
                pieces.append(output)
                ran.append(run)
            else:
                pieces += map(substitution.fill, part.as_text())
        elif isinstance(part, FileReference):
            file = await effects.read(part.path) if plugin else None
            pieces.append(file[0] if file else f"@{part.path}")
            inlined += file[1:] if file else ()
        else:
            pieces.append(substitution.fill(part))
    text = "".join(pieces) + substitution.leftover
    cuts = [f"the output of `{run.command}` was cut" for run in ran if run.cut]
    cuts += [f"{file.name} was cut" for file in inlined if file.cut]
    remark = "with no arguments" if command.info.takes_arguments and not arguments else ""
    if command.info.machine:
        remark = f"from {command.info.machine} {remark}".strip()
    itself = Instruction(
        "command", command.info.name, "turn", str(command.path), command.digest, remark=remark, cut=", ".join(cuts)
    )
    return Expansion(
        command.info.name,
        text,
        ran=tuple(ran),
        inlined=tuple(file.name for file in inlined),
        instructions=(itself, *dict.fromkeys(inlined)),
        with_typed_line=substitution.loses_words,
    )


def _with_root(command: str, root: Path) -> str:
    """A path that a shell could misread is left for it to take from the exported variable."""
    return command.replace(f"${PLUGIN_ROOT}", str(root)) if shlex.quote(str(root)) == str(root) else command
