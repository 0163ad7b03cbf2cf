"""A shell command as it runs, with the exit code of each of its parts."""

from __future__ import annotations

import asyncio
import shlex

from evener_tui.protocol.results import CommandPart
from evener_tui.sandbox.output import Output
from evener_tui.sandbox.parts import PartsTrace
from evener_tui.sandbox.process import Following, run_process
from evener_tui.sandbox.running import Running
from evener_tui.sandbox.workspace import Workspace
from evener_tui.system.child import Exit
from evener_tui.text import one_line

SETTLING_SECONDS = 0.2  # in which a job that cannot start, or a process that was just told to end, usually ends
_VARIABLES = {"PYTHONUNBUFFERED": "1"}  # into a pipe, Python would print nothing until it ends


def in_folder(folder: str, line: str) -> str:
    """How rules, the user and the journal see a command that is run in another folder."""
    return f"cd {shlex.quote(folder)} && {line}" if folder else line


class Command(Running):
    """It is `running` until the last of its processes has ended, which may be long after its `exit`."""

    def __init__(self, line: str, workspace: Workspace, output: Output, folder: str = "") -> None:
        self.pid = asyncio.Future[int]()  # of the process above all of its own
        self._trace = PartsTrace(line)

        async def run() -> Exit:
            following = Following(self._trace, self.contacts, self.pid.set_result, self._exited, folder)
            return await run_process(line, workspace, self._take, _VARIABLES, following)

        super().__init__(in_folder(folder, line), output, run)

    @property
    def failed_parts(self) -> list[CommandPart]:
        """Each once. A line of one part has none, since its exit code says all."""
        return list(dict.fromkeys(each for each in self.parts if each.failed)) if len(self.parts) > 1 else []

    @property
    def exit_brief(self) -> str:
        """As `outcome`, and with the latest parts that failed: "pytest exit 1"."""
        if self.exit is None:
            return self.outcome
        failed = self.failed_parts
        if failed == list(self.parts[-1:]) and self.exit.code:
            failed = []
        briefs = list(dict.fromkeys(f"{one_line(each.program, 20)} exit {each.exit_code}" for each in failed))[-3:]
        if not failed or self.exit.code not in (0, failed[-1].exit_code):
            briefs.append(f"exit {self.exit.code}")
        return ", ".join(briefs)

    def _exited(self, ended: Exit | None) -> None:
        if not self.has_exited.is_set():
            self.parts = self._trace.parts(ended.code if ended else None)
        super()._exited(ended)
