"""Where and with what a hook is started, and how long what it leaves running lasts."""

from __future__ import annotations

import asyncio
import shlex
from collections.abc import Mapping
from contextlib import AsyncExitStack

from msgspec import Struct

from evener_tui.config.folders import plugin_data_folder
from evener_tui.extensions.hooks.files import Hook
from evener_tui.sandbox.output import HeadAndTail
from evener_tui.sandbox.programs import environment, find_program, without_keys
from evener_tui.sandbox.workspace import Workspace
from evener_tui.system.child import Child, Program, supervised
from evener_tui.system.safe_write import make_private

_OUTPUT_LIMIT = 1 << 20  # bytes, of each stream
_LATE_OUTPUT_SECONDS = 0.1  # for output that passes through a process in the background, as with `exec > >(tee log)`
_IN_BACKGROUND = ("/bin/sh", "-c", 'exec 3<&0; "$@" <&3 >/dev/null 2>&1 &', "-")


class Ran(Struct, frozen=True):
    code: int | None  # None after a time-out
    stdout: str
    stderr: str


class HookLauncher:
    """What a hook leaves running, such as a sound or a server, lasts until `close`. A SessionEnd hook's outlasts us."""

    def __init__(self) -> None:
        self._keepers: set[asyncio.Task[None]] = set()

    async def run(self, hook: Hook, given: bytes, workspace: Workspace, variables: Mapping[str, str]) -> Ran:
        """Cancelling kills it. Raises `OSError` or `ValueError` if it cannot start."""
        stdout, stderr = HeadAndTail(_OUTPUT_LIMIT), HeadAndTail(_OUTPUT_LIMIT)
        async with AsyncExitStack() as running:
            child = await running.enter_async_context(supervised(_program(hook, workspace, variables)))
            child.read(child.stdout, stdout.add)
            child.read(child.stderr, stderr.add)
            stdin = await child.input()
            stdin.write(given)
            stdin.close()
            try:
                ended = await asyncio.wait_for(child.exit(), hook.timeout)
            except TimeoutError:
                ended = None
            if ended and ended.left_running:
                await asyncio.sleep(_LATE_OUTPUT_SECONDS)
                if hook.event == "SessionEnd":
                    child.disown()
                else:
                    await self._keep(child, running.pop_all())
        return Ran(ended.code if ended else None, stdout.text(), stderr.text())

    async def close(self) -> None:
        for task in self._keepers:
            task.cancel()
        await asyncio.gather(*self._keepers, return_exceptions=True)

    async def _keep(self, child: Child, running: AsyncExitStack) -> None:
        async def keep() -> None:
            async with running:
                await child.all_gone()

        task = asyncio.create_task(keep())
        self._keepers.add(task)
        task.add_done_callback(self._keepers.discard)
        await asyncio.sleep(0)  # a task that is cancelled before its first step would never leave the block


def _program(hook: Hook, workspace: Workspace, more: Mapping[str, str]) -> Program:
    variables = {"CLAUDE_PROJECT_DIR": str(hook.project or workspace.project), **more}
    if hook.plugin_root:
        data = make_private(plugin_data_folder(hook.plugin_name))
        variables |= {"CLAUDE_PLUGIN_ROOT": str(hook.plugin_root), "CLAUDE_PLUGIN_DATA": str(data)}
    words = _words(hook, find_program("bash", workspace) or "/bin/sh", variables)
    if hook.background and hook.event == "SessionEnd":  # nothing will be left to wait for it
        words = [*_IN_BACKGROUND, *words]
    everything = environment(workspace) | without_keys(workspace.variables, workspace) | variables
    return Program(words, hook.project or workspace.cwd, everything, piped=True, lingers=True)


def _words(hook: Hook, shell: str, variables: Mapping[str, str]) -> list[str]:
    """A value that a shell could misread is left for it to take from the exported variable."""

    def filled(text: str) -> str:
        for name, value in variables.items():
            if hook.args is not None or shlex.quote(value) == value:
                text = text.replace(f"${{{name}}}", value)
        return text

    return [shell, "-c", filled(hook.command)] if hook.args is None else [*map(filled, (hook.command, *hook.args))]
