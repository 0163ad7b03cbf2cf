"""Standard input that `run` was not told to read: whether it has text, and whether that is meant for this run."""

from __future__ import annotations

import asyncio
import fcntl
import os
import select
import stat
import subprocess
import sys
import termios
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Literal

from evener_tui.cli.output import tell

WAIT_SECONDS = 5  # for a producer's first byte
_GOING_ON = (
    f"evener-tui run: stdin was silent for {WAIT_SECONDS} s, so the run begins without it. "
    "Add `--file -` to wait for it, or `</dev/null` not to wait."
)

# Shells that apply `command < file` to themselves for as long as the command runs.
_REDIRECT_THEMSELVES = ("dash", "busybox")

Found = Literal["nothing", "text", "ambiguous", "silent"]


def examine() -> Found:
    """Reads nothing. `silent` is a pipe or socket that is open and empty, so that text may still come."""
    try:
        status = os.fstat(sys.stdin.fileno()) if sys.stdin else None
    except OSError:
        return "nothing"
    if status is None or stat.S_ISCHR(status.st_mode):  # a terminal, or /dev/null
        return "nothing"
    if _is_ready(0) and not holds_data():  # it has ended
        return "nothing"
    if _is_shared(status):
        return "ambiguous" if holds_data() else "silent"
    if not _is_ready(WAIT_SECONDS):
        tell(_GOING_ON)
        return "silent"
    return "text" if holds_data() else "nothing"


def holds_data() -> bool:
    descriptor = sys.stdin.fileno()
    with suppress(OSError):
        if sys.stdin.seekable():  # files under /proc claim to be empty
            return bool(os.pread(descriptor, 1, os.lseek(descriptor, 0, os.SEEK_CUR)))
        return any(fcntl.ioctl(descriptor, termios.FIONREAD, bytes(4)))
    return False


def when_text_comes(callback: Callable[[], object]) -> None:
    """For a `silent` stdin. It calls back once at most, in the running loop, and leaves the text unread."""
    loop = asyncio.get_running_loop()

    def ready() -> None:
        loop.remove_reader(sys.stdin)
        if holds_data():
            callback()

    loop.add_reader(sys.stdin, ready)


def read(limit: int) -> bytes:
    """Up to its end, or one byte past `limit`."""
    if not sys.stdin:
        return b""
    with suppress(OSError):
        os.set_blocking(sys.stdin.fileno(), True)  # or the writer's first pause would pass for the end
    return sys.stdin.buffer.read(limit + 1)


def _is_ready(seconds: float) -> bool:
    """Whether it has data or has ended, within that time."""
    return bool(select.select([sys.stdin], [], [], seconds)[0])


def _is_shared(ours: os.stat_result) -> bool:
    """Whether the parent process reads it too, as a `while read` loop does. If that cannot be told, it may."""
    parent = os.getppid()
    if not parent:  # the first process of a container
        return False
    try:
        if not os.path.isdir("/proc/self/fd"):
            return _listed_by_lsof(parent) == _listed_by_lsof(os.getpid())
        folder = Path(f"/proc/{parent}")
        program = (folder / "exe").readlink().name
        if program in _REDIRECT_THEMSELVES and stat.S_ISREG(ours.st_mode) and sys.stdin.buffer.tell() == 0:
            return False  # a loop would have read its first line
        # fish keeps a loop's input under another number.
        descriptors = (folder / "fd").iterdir() if program == "fish" else [folder / "fd/0"]
        return any(each.exists() and os.path.samestat(each.stat(), ours) for each in descriptors)
    except (OSError, subprocess.SubprocessError):
        return True


def _listed_by_lsof(process: int) -> list[bytes]:
    """What identifies a process's stdin where there is no /proc, as on macOS."""
    command = ["lsof", "-nPw", "-a", "-p", str(process), "-d", "0", "-F", "dDin"]
    listing = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=True, timeout=5).stdout
    return listing.splitlines()[1:]  # the first line is the process's id
