"""CLAUDE_ENV_FILE: the shell scripts that SessionStart hooks write there, and the variables that those export.

The scripts are kept, and not their results: two hooks can each add to PATH, and a resumed session starts from its own.
"""

from __future__ import annotations

import asyncio
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from evener_tui.config.secrets import add_secrets
from evener_tui.extensions.hooks.files import Hook
from evener_tui.problem import Problem
from evener_tui.sandbox.process import run_shell
from evener_tui.sandbox.workspace import Workspace
from evener_tui.system.files import StoredRecord, load_record, read_optional_text, save_record
from evener_tui.system.secret_patterns import secrets_in_variable
from evener_tui.text import listed, one_line

_SECONDS = 30
_LIMIT = 4 << 20  # bytes
_THE_SHELLS_OWN = ("_", "PWD", "OLDPWD", "SHLVL")
# Prints the environment, what the script prints, and the environment again, with an empty entry between them.
_COMPARING = r"""evener_script=$EVENER_SCRIPT; unset EVENER_SCRIPT; /usr/bin/env -0; printf '\0'
set -a; eval "$evener_script" >/dev/null; printf '\0\0'; /usr/bin/env -0"""


class _Script(Struct, frozen=True):
    hook: str  # its name
    text: str


class _ExportsFile(StoredRecord):
    scripts: dict[str, _Script] = {}  # by the hook's id


class Exports:
    def __init__(self) -> None:
        self._scripts: dict[str, _Script] = {}
        self._stored: dict[str, _Script] | None = None  # None until the session's file has been read
        self._applied: tuple[Workspace | None, list[_Script]] = (None, [])
        self._applying = asyncio.Lock()

    @contextmanager
    def file_for(self, hook: Hook) -> Iterator[dict[str, str]]:
        """Around a hook's run: gives the variable that names its file. If it writes none, its earlier script stands."""
        if hook.event != "SessionStart":
            yield {}
            return
        with tempfile.TemporaryDirectory(prefix="evener-tui-", ignore_cleanup_errors=True) as folder:
            path = Path(folder, "exports.sh")
            path.touch()
            yield {"CLAUDE_ENV_FILE": str(path)}
            if text := read_optional_text(path):
                self._scripts[hook.id] = _Script(hook.name, text)

    async def apply(self, workspace: Workspace, path: Path, hooks: list[str], warn: Callable[[str], None]) -> None:
        """Sets `workspace.exported`, from the scripts of those `hooks`, by id. Quick if nothing has changed."""
        async with self._applying:
            if self._stored is None:
                self._load(path, warn)
            scripts = [self._scripts[hook_id] for hook_id in dict.fromkeys(hooks) if hook_id in self._scripts]
            if self._applied[0] is workspace and self._applied[1] == scripts:
                return
            for script in (each for each in self._scripts.values() if each not in scripts):
                warn(f"Commands do not get the variables of the hook {script.hook}: it has changed or is gone.")
            exported: dict[str, str] = {}
            for script in scripts:
                exported |= await _exported_by(script, replace(workspace, exported=exported), warn)
            add_secrets(each for name, value in exported.items() for each in secrets_in_variable(name, value))
            workspace.exported, self._applied = exported, (workspace, scripts)

    def save(self, path: Path, warn: Callable[[str], None]) -> None:
        """After `apply`."""
        if self._scripts != self._stored:
            self._stored = dict(self._scripts)
            try:
                save_record(path, _ExportsFile(scripts=self._stored))
            except Problem as error:
                warn(f"{error} Once this session is resumed, commands may lack the variables that hooks set.")

    def _load(self, path: Path, warn: Callable[[str], None]) -> None:
        try:
            self._stored = load_record(path, _ExportsFile).scripts
        except Problem as error:
            self._stored = {}
            warn(f"Commands do not get the variables that hooks set earlier: {error}")
        self._scripts = self._stored | self._scripts


async def _exported_by(script: _Script, workspace: Workspace, warn: Callable[[str], None]) -> dict[str, str]:
    """It runs as a command does, in the sandbox if there is one, since it may source a file that the model wrote."""
    variables = {"EVENER_SCRIPT": script.text}
    finished = await run_shell(_COMPARING, workspace, timeout=_SECONDS, limit=_LIMIT, variables=variables)
    parts, what = finished.output.split("\0\0"), f"The CLAUDE_ENV_FILE of the hook {script.hook}"
    if len(parts) != 3 or finished.cut:
        cause = f"It took over {_SECONDS} s." if finished.timed_out else finished.output.rpartition("\0")[2]
        warn(f"{what} did not run to its end, so commands do not get its variables. {one_line(cause, 400)}".strip())
        return {}
    before, errors, after = _variables_in(parts[0]), parts[1].strip(), _variables_in(parts[2])
    if errors:
        warn(f"{what} printed: {one_line(errors, 400)}")
    if unset := sorted(before.keys() - after.keys()):
        warn(f"{what} unsets {listed(unset)}, which commands still get.")
    return {name: value for name, value in after.items() if before.get(name) != value}


def _variables_in(listing: str) -> dict[str, str]:
    entries = (entry.partition("=") for entry in listing.split("\0") if entry)
    return {name: value for name, _, value in entries if name not in _THE_SHELLS_OWN}
