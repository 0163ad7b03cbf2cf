"""Running a plugin command's shell spans and reading its files, under the session's sandbox."""

from __future__ import annotations

import asyncio
import os
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from evener_tui.extensions.commands.discovery import SlashCommand
from evener_tui.extensions.commands.expansion import expand
from evener_tui.protocol.catalog import Expansion, SpanRun
from evener_tui.protocol.instructions import Instruction, digest_of
from evener_tui.sandbox.output import Output
from evener_tui.sandbox.process import run_process
from evener_tui.session.configuration import Configuration
from evener_tui.session.instructions.attachments import with_secrets_hidden
from evener_tui.session.permissions import span_refusal
from evener_tui.system.files import FILE_LIMIT, Unreadable
from evener_tui.tools.files.access import unreadable_because

SPAN_SECONDS = 10
SPAN_BYTES = 30_000
_INLINED_SHARE = 0.25  # of the usable window, for one file


async def expanded(command: SlashCommand, arguments: str, config: Configuration) -> Expansion:
    effects = _Effects(config, is_adopted=bool(command.plugin and command.plugin.adopted))
    expansion = await expand(command, arguments, config.environment.cwd, effects)
    itself, *files = expansion.instructions
    cut = ", ".join(filter(None, [itself.cut, *effects.withheld]))
    itself = replace(itself, tokens=config.budget.tokens(expansion.text), cut=cut)
    return replace(expansion, instructions=(itself, *files), withheld=tuple(effects.withheld))


class _Effects:
    def __init__(self, config: Configuration, *, is_adopted: bool) -> None:
        self._environment, self._is_adopted = config.environment, is_adopted
        self._workspace = config.workspace.outside_auto()
        self._budget = config.budget
        self.withheld: list[str] = []

    async def run(self, command: str, plugin_root: Path) -> tuple[str, SpanRun]:
        if refusal := await asyncio.to_thread(span_refusal, self._workspace, command, plugin_root):
            return f"[{refusal}]", SpanRun(command, refusal, ok=False)
        variables = {"CLAUDE_PLUGIN_ROOT": str(plugin_root), "CLAUDE_PROJECT_DIR": str(self._workspace.project)}
        printed, code = Output(SPAN_BYTES, None), None
        with suppress(TimeoutError):
            async with asyncio.timeout(SPAN_SECONDS):
                code = (await run_process(command, self._workspace, printed.add, variables)).code
        printed.close()
        output, is_cut = printed.read()
        output, outcome = output.rstrip("\n"), f"timed out after {SPAN_SECONDS} s" if code is None else f"exit {code}"
        run = SpanRun(command, f"{outcome}, output cut" if is_cut else outcome, code == 0, is_cut)
        return (output if run.ok else f"{output}\n[{outcome}]".lstrip("\n")), run

    async def read(self, path: str) -> tuple[str, Instruction] | None:
        return await asyncio.to_thread(self._read, path)

    def _read(self, path: str) -> tuple[str, Instruction] | None:
        workspace = self._workspace
        file = Path(os.path.normpath(workspace.cwd / path))
        if os.path.isabs(path) or not file.is_relative_to(workspace.cwd):
            return None
        if not os.path.isfile(file):
            return None
        if why := unreadable_because(workspace, file):
            self.withheld.append(f"{path} was not inlined, since it is closed by {why}")
            return None
        try:
            if self._is_adopted:  # only a real plugin's `@file` follows every link
                self._environment.links().follow(file)
        except Unreadable as error:
            self.withheld.append(f"{path} was not inlined, since it {error}")
            return None
        try:
            with file.open("rb") as opened:
                data = opened.read(FILE_LIMIT + 1)
            whole = data.decode("utf-8-sig", "strict" if len(data) <= FILE_LIMIT else "ignore")
        except (OSError, UnicodeDecodeError):
            whole = "\0"
        if "\0" in whole:
            self.withheld.append(f"{path} was not inlined, since it cannot be read as UTF-8 text")
            return None
        text, cut = with_secrets_hidden(whole, file)
        share = _INLINED_SHARE * self._budget.usable / max(1, self._budget.tokens(text))
        if share < 1 or len(data) > FILE_LIMIT:
            text = text[: int(len(text) * share)]
            cut = f"it was cut after {len(text):,} characters, a quarter of the window"
            text += f"\n[{path} was cut here. Read the rest with read_file.]"
        return text, Instruction(
            "inlined_file", path, "turn", str(file), digest_of(data), self._budget.tokens(text), cut=cut
        )
