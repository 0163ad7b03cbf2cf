"""A key that a command prints: `api_key_command`, or Claude Code's `apiKeyHelper`."""

from __future__ import annotations

import asyncio
import hashlib
import os
import re
import time
from pathlib import Path

from evener_tui.config.gateway import KeyCommand
from evener_tui.config.keys import without_keys_in
from evener_tui.config.secrets import add_secrets, hide
from evener_tui.providers.provider import ProviderError
from evener_tui.system.child import Program, supervised
from evener_tui.system.secret_patterns import Secret, is_plain
from evener_tui.text import one_line

COMMAND_SECONDS = 120  # it may wait for the user to sign in
_OUTPUT_LIMIT = 64 << 10


class CommandKey:
    """The key is kept in memory only."""

    def __init__(self, command: KeyCommand, lifetime: float = 300) -> None:
        self._command, self._lifetime = command, lifetime
        self._key, self._expires = "", 0.0
        self._running = asyncio.Lock()

    async def current(self, refused: str = "") -> str:
        async with self._running:
            if self._key == refused or time.time() >= self._expires:
                self._key = await _printed_key(self._command)
                self._expires = time.time() + self._lifetime
            return self._key


async def _printed_key(command: KeyCommand) -> str:
    """No message quotes its output, which may be a key in the wrong form."""
    for path, confirmed in command.scripts.items():
        if await asyncio.to_thread(_digest, path) != confirmed:
            raise ProviderError(f"{command.source} was not run, because {path} has changed. Review it with /trust.")
    try:
        async with asyncio.timeout(COMMAND_SECONDS):
            code, printed, complaint = await _run(command)
    except TimeoutError:
        raise ProviderError(f"{command.source} did not end within {COMMAND_SECONDS} seconds.") from None
    except OSError as error:
        raise ProviderError(f"{command.source} could not be run: {error.strerror}.") from None
    key = printed.strip()
    is_key = re.fullmatch(r"[!-~]+", key) and len(key) < _OUTPUT_LIMIT
    if is_key and not is_plain(key):
        add_secrets([Secret("key from a command", key)])
    if code:
        said = one_line(hide(complaint).strip().rpartition("\n")[2], 300)
        raise ProviderError(f"{command.source} failed with exit code {code}. {said}".strip())
    if not is_key:
        what = "more than a key" if key else "nothing"
        raise ProviderError(
            f"{command.source} printed {what}. It must print one word of ASCII, and the rest to stderr."
        )
    return key


async def _run(command: KeyCommand) -> tuple[int, str, str]:
    variables = without_keys_in(os.environ | command.variables)
    program = Program(["/bin/sh", "-c", command.line], command.folder, variables, piped=True)
    printed, complaint = bytearray(), bytearray()
    async with supervised(program) as child:
        child.read(child.stdout, lambda data: printed.extend(data[: 2 * _OUTPUT_LIMIT - len(printed)]))
        child.read(child.stderr, lambda data: complaint.extend(data[: _OUTPUT_LIMIT - len(complaint)]))
        (await child.input()).close()
        ended = await child.exit()
    return ended.code, printed.decode("utf-8-sig", "replace"), complaint.decode(errors="replace")


def _digest(path: Path) -> str:
    try:
        return hashlib.sha256(path.read_bytes()).hexdigest() if path.is_file() else ""
    except OSError:
        return ""
