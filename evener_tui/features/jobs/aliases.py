"""The aliases of the user's own shell, for the commands that they run with `!`.

The start-up files run once, apart from any command, so that nothing they print or wait for reaches one.
"""

from __future__ import annotations

import asyncio
import os
import re
import shlex
from contextlib import suppress

from evener_tui.lazy_regex import lazy_regex
from evener_tui.sandbox.process import run_shell
from evener_tui.sandbox.workspace import Workspace

WAIT_SECONDS = 1.5  # by the first command only
_READING_SECONDS = 15
_MOST_BYTES = 1 << 20
_MARK = "evener-tui-aliases"
_NAME = r"[^\s|&;()<>'\"`$=\\/]+"
# bash prints `alias ll='ls -l'`, zsh `ll='ls -l'`, and fish `alias ll 'ls -l'`.
_LISTED = lazy_regex(rf"^(?:alias )?(?:-- )?({_NAME})[= ]((?:'[^']*'|\"[^\"]*\"|\\.|[^\s'\"\\$])+)$", re.M)


class Aliases:
    def __init__(self) -> None:
        self._reading: asyncio.Task[dict[str, str]] | None = None

    async def read(self, workspace: Workspace) -> bool:
        """False if this call gave up waiting. The reading goes on, for later commands."""
        if self._reading:
            return True
        self._reading = asyncio.create_task(_ask_shell(workspace))
        await asyncio.wait([self._reading], timeout=WAIT_SECONDS)
        return self._reading.done()

    def defined_for(self, line: str) -> str:
        """`line`, after the definitions that it may need."""
        known = self._reading.result() if self._reading and self._reading.done() else {}
        needed: dict[str, str] = {}
        texts = [line]
        for text in texts:
            for word in re.findall(_NAME, text):
                if word in known and word not in needed:
                    needed[word] = known[word]
                    texts.append(known[word])
        if not needed:
            return line
        definitions = shlex.join(f"{name}={value}" for name, value in needed.items())
        return f"shopt -s expand_aliases 2>/dev/null; alias -- {definitions}\n{line}"

    async def close(self) -> None:
        reading, self._reading = self._reading, None
        if reading and reading.cancel():
            await asyncio.wait([reading])


async def _ask_shell(workspace: Workspace) -> dict[str, str]:
    if not (shell := os.environ.get("SHELL")):
        return {}
    asking = shlex.join([shell, "-ic", f"echo {_MARK}; alias"])
    # Not in the project, where a hook such as direnv's would run the project's files.
    finished = await run_shell(
        f"cd; exec {asking} </dev/null 2>/dev/null", workspace, timeout=_READING_SECONDS, limit=_MOST_BYTES
    )
    aliases = {}
    for name, quoted in _LISTED.findall(finished.output.partition(f"{_MARK}\n")[2]):
        with suppress(ValueError):
            (aliases[name],) = shlex.split(quoted)
    return aliases
