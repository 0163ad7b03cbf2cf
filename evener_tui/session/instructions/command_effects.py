"""Running a plugin command's shell spans and reading its files, under the session's sandbox."""

from __future__ import annotations

import os
from codecs import getincrementaldecoder
from collections.abc import Callable
from pathlib import Path

from evener_tui.protocol.catalog import SpanRun
from evener_tui.sandbox.process import run_shell
from evener_tui.sandbox.workspace import Workspace
from evener_tui.tools.files.access import may_read

SPAN_SECONDS = 10
BYTE_LIMIT = 30_000


class CommandEffects:
    def __init__(self, workspace: Workspace, without_keys: Callable[[str], str]) -> None:
        self._workspace = workspace
        self._without_keys = without_keys

    async def run(self, command: str, plugin_root: Path) -> tuple[str, SpanRun]:
        variables = {"CLAUDE_PLUGIN_ROOT": str(plugin_root)}
        workspace = self._workspace
        finished = await run_shell(command, workspace, timeout=SPAN_SECONDS, limit=BYTE_LIMIT, variables=variables)
        outcome = f"timed out after {SPAN_SECONDS} s" if finished.timed_out else f"exit {finished.exit_code}"
        run = SpanRun(command, outcome + ", output cut" * finished.cut, ok=finished.exit_code == 0)
        output = self._without_keys(finished.output).rstrip("\n")
        return (output if run.ok else f"{output}\n[{outcome}]".lstrip("\n")), run

    async def read(self, path: str) -> str | None:
        workspace = self._workspace
        file = Path(os.path.normpath(workspace.cwd / path))
        if os.path.isabs(path) or not file.is_relative_to(workspace.cwd):
            return None
        if not (os.path.isfile(file) and may_read(workspace, file)):
            return None
        try:
            with file.open("rb") as opened:
                data = opened.read(BYTE_LIMIT + 1)
            cut = len(data) > BYTE_LIMIT
            text = getincrementaldecoder("utf-8-sig")().decode(data[:BYTE_LIMIT], final=not cut)
        except (OSError, UnicodeDecodeError):
            return None
        marker = f"\n[{path} was cut at {BYTE_LIMIT:,} bytes]" if cut else ""
        return None if "\0" in text else self._without_keys(text) + marker
